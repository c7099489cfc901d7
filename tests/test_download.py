import functools
import hashlib
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from rockutils.data import download, public
from rockutils.errors import UnavailableError

FILES = {f"rock {n % 2}/图{n}.jpg": np.random.default_rng(n).bytes(40_000) for n in range(6)}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Serve a repository as GitHub does, and record the requests."""
    served = tmp_path / "served"
    for name, content in FILES.items():
        (path := served / "files/images" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    with tarfile.open(served / "all.tar.gz", "w:gz") as archive:
        archive.add(served / "files", "repository-commit")
    lines = [f"{name},{hashlib.sha256(data).hexdigest()[:32]}" for name, data in FILES.items()]
    (tmp_path / "toy_files.csv").write_text("\n".join(["name,sha256", *lines]), encoding="utf-8")

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

        def do_GET(self):
            if not server.refusals:
                return super().do_GET()
            server.refusals -= 1
            self.send_response(429)
            self.send_header("Retry-After", "3600")
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=served))
    server.requests, server.folder, server.refusals = [], served, 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(download, "ARCHIVE_URL", f"{address}/all.tar.gz")
    monkeypatch.setattr(download, "FILE_URL", f"{address}/files/{{path}}")
    monkeypatch.setattr(download, "FEW_FILES", 1)
    monkeypatch.setattr(public, "CATALOGUE", tmp_path)
    monkeypatch.setitem(public.SOURCES, "toy", public.Source("owner/name", "commit", "images"))
    monkeypatch.setenv("ROCKUTILS_DATA", str(tmp_path / "data"))
    yield server
    server.shutdown()
    server.server_close()


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_one_request_brings_everything_and_none_is_made_again(site):
    assert contents(download.fetch("toy")) == FILES
    download.fetch("toy")
    assert site.requests == ["/all.tar.gz"]


def test_a_broken_download_is_invisible_and_resumes(site):
    archive = site.folder / "all.tar.gz"
    whole = archive.read_bytes()
    archive.write_bytes(whole[:150_000])
    with pytest.raises(UnavailableError, match="resumes"):
        download.fetch("toy")
    assert not (public.data_folder() / "toy").exists()
    assert site.requests == ["/all.tar.gz"] * download.ARCHIVE_TRIES
    archive.write_bytes(whole)
    next((public.data_folder() / ".toy.partial").rglob("*.jpg")).write_bytes(b"damaged")
    site.requests.clear()
    assert contents(download.fetch("toy")) == FILES
    assert site.requests == ["/all.tar.gz"]


def test_a_long_wait_is_cut_short_and_announced(site, monkeypatch, capsys):
    site.refusals, waits = 1, []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    assert contents(download.fetch("toy")) == FILES
    assert waits == [60]
    assert "Trying again in 60 s" in capsys.readouterr().err


def test_a_wrong_file_is_refused(site, monkeypatch):
    monkeypatch.setattr(download, "FEW_FILES", len(FILES))
    (site.folder / "files/images/rock 1/图3.jpg").write_bytes(b"another picture")
    with pytest.raises(UnavailableError, match="wrong checksum"):
        download.fetch("toy")
    assert not (public.data_folder() / "toy").exists()


def test_manifests_list_the_whole_collections():
    sizes = {name: len(public.manifest(name)) for name in ("nanjing", "sycamore", "alteration")}
    assert sizes == {"nanjing": 288, "sycamore": 513, "alteration": 5000}
