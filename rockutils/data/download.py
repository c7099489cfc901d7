"""Download a public collection: pinned, verified, resumable, and visible only when whole."""

import hashlib
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import requests
import urllib3
from requests.adapters import HTTPAdapter

from rockutils import machine, store
from rockutils.data import public
from rockutils.errors import UnavailableError
from rockutils.store import digests

ARCHIVE_URL = "https://codeload.github.com/{repository}/tar.gz/{commit}"
FILE_URL = "https://raw.githubusercontent.com/{repository}/{commit}/{path}"
TIMEOUT = 3, 60  # seconds to connect, and to wait for more bytes
LONGEST_WAIT = 60  # seconds, however long GitHub asks us to stay away
ARCHIVE_TRIES = 3
FEW_FILES = 20  # GitHub throttles anyone who asks for many files one by one.


class _Retry(urllib3.Retry):
    """Retries that say how long they wait, and never wait long."""

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        asked = None if response is None else self.get_retry_after(response)
        seconds = min(5 if asked is None else asked, LONGEST_WAIT)
        machine.say(f"GitHub is busy. Trying again in {seconds:.0f} s.")
        time.sleep(seconds)


class _Download:
    """The files of one collection that a staging folder still lacks."""

    def __init__(self, name: str, staging: Path):
        self.source, self.staging = public.SOURCES[name]._asdict(), staging
        listed = public.manifest(name)
        present = [digest[:32] for digest in digests(staging / path for path in listed["name"])]
        self.missing = {row.source: row for row in listed[listed["sha256"] != present].itertuples()}
        self.bar = machine.progress(len(self.missing), f"downloading {name}", unit="file")
        self.session = requests.Session()
        retry = _Retry(3, connect=0, other=0, status_forcelist=[429, 503])
        for scheme in ("https://", "http://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=retry))

    def keep(self, source: str, content: bytes) -> bool:
        """Save a file under the manifest's name if it has the manifest's checksum."""
        if not hashlib.sha256(content).hexdigest().startswith(self.missing[source].sha256):
            return False
        with store.atomic(self.staging / self.missing.pop(source).name) as temporary:
            temporary.write_bytes(content)
        self.bar.update()
        return True

    def from_archive(self) -> None:
        """Take all that one request gives, however early it breaks off."""
        url = ARCHIVE_URL.format(**self.source)
        with (
            self.session.get(url, stream=True, timeout=TIMEOUT) as response,
            suppress(tarfile.TarError, urllib3.exceptions.HTTPError),
            tarfile.open(fileobj=response.raw, mode="r|gz") as archive,
        ):
            for member in archive:
                source = member.name.partition("/")[2]
                if source in self.missing and (file := archive.extractfile(member)):
                    self.keep(source, file.read())

    def one_by_one(self) -> None:
        """Fetch the last few files, since an archive cannot be resumed."""
        for source in list(self.missing):
            url = FILE_URL.format(path=quote(source), **self.source)
            response = self.session.get(url, timeout=TIMEOUT)
            response.raise_for_status()
            if not self.keep(source, response.content):
                raise UnavailableError(f"{url} arrived with the wrong checksum. Try again.")


def fetch(name: str) -> Path:
    """Return a public collection's folder, downloading it first if it is not there."""
    folder = public.data_folder() / name
    if folder.is_dir():
        return folder
    download = _Download(name, folder.with_name(f".{name}.partial"))
    try:
        with download.bar, download.session:
            for _ in range(ARCHIVE_TRIES):
                if len(download.missing) > FEW_FILES:
                    machine.say(f"Downloading {name}: {len(download.missing):,} files to go.")
                    download.from_archive()
            if len(download.missing) > FEW_FILES:
                raise requests.ConnectionError("The archive broke off each time.")
            download.one_by_one()
    except requests.RequestException as error:
        raise UnavailableError(
            f"{name} is not in {folder.parent}, and GitHub did not supply it "
            f"({type(error).__name__}). Connect and run again, which resumes the download, or "
            f"set ROCKUTILS_DATA to a folder that holds {name}/."
        ) from error
    return download.staging.rename(folder)
