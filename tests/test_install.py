"""Where the package installs, and how it treats the computer that it is on."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from rockutils import machine

ROOT = Path(__file__).parents[1]
PLATFORMS = "x86_64-manylinux_2_28", "aarch64-manylinux_2_35", "aarch64-apple-darwin", "windows"


def assert_resolves(platform, python, *files):
    command = [find_uv_bin(), "pip", "compile", "--quiet", "--system-certs", "--only-binary=:all:"]
    command += [f"--python-platform={platform}", f"--python-version={python}"]
    command += [f"--python={sys.executable}", "--no-config", *files]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_lock_has_a_wheel_of_everything(platform):
    python = (ROOT / ".python-version").read_text().strip()
    files = "requirements.lock", "pyproject.toml", "--constraint=requirements.lock"
    assert_resolves(platform, python, *files)


@pytest.mark.parametrize("python", ["3.12", "3.13"])
def test_colabs_older_python_has_wheels_without_the_lock(python):
    assert_resolves(PLATFORMS[0], python, "pyproject.toml")


@pytest.mark.parametrize(
    ("pretence", "words"),
    [
        ("sys.version_info = (3, 15, 0)", "Install 64-bit Python 3.14"),
        ("sys.version_info = (3, 11, 7)", "Install 64-bit Python 3.14"),
        ("sys.platform = 'darwin'; platform.machine = lambda: 'x86_64'", "Intel Mac. Use Colab"),
    ],
)
def test_a_python_without_wheels_is_refused_in_one_line(tmp_path, pretence, words):
    for name in ("run_all.sh", "requirements.lock", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "sitecustomize.py").write_text(f"import platform, sys; {pretence}")
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(tmp_path / "run_all.sh", env=environment, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and words in line and not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("files", machine.MEMORY_FILES, ids=["cgroup 2", "cgroup 1"])
def test_a_containers_memory_is_the_limit(files, tmp_path, monkeypatch):
    limit, use = (tmp_path / name for name in files[:2])
    limit.parent.mkdir(exist_ok=True)
    limit.write_text("5000\n")
    use.write_text("3000\n")
    use.with_name("memory.stat").write_text(f"anon 7\n{files[2]} 1000\n")
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    assert machine.room_for(1000) == 3
    limit.write_text("max\n")
    assert machine.room_for(1000) > 1000


def test_a_share_of_the_cores_limits_the_threads():
    code = (
        "import os, threadpoolctl; os.cpu_count = lambda: 64\n"
        "from rockutils import machine\n"
        "threads = [each['num_threads'] for each in threadpoolctl.threadpool_info()]\n"
        "print(machine.CORES, os.environ['TF_NUM_INTRAOP_THREADS'], max(threads))"
    )
    environment = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1 1 1\n"
