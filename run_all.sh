#!/usr/bin/env bash
# Makes .venv if need be, then runs the study.
#   ./run_all.sh [--profile quick|standard|paper] [--data SOURCE] [--out DIR]
#   ./run_all.sh test | lab | setup
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
unset PYTHONDONTWRITEBYTECODE # Only the modules in use are compiled, once, on first import.

# Exits with the reason if the lock is not for this Python, or this computer.
has_wheels='
import platform, sys, sysconfig
system, chip, version = sys.platform, platform.machine().lower(), platform.python_version()
usual = platform.python_implementation() == "CPython" and sys.maxsize > 2**32
if system == "darwin" and chip == "x86_64":
    sys.exit("TensorFlow has no wheel for an Intel Mac. Use Colab: see docs/install.md.")
if system == "darwin" and int(platform.mac_ver()[0].split(".")[0]) < 14:
    sys.exit("Some packages have no wheels for macOS before 14. Use Colab: see docs/install.md.")
if sys.version_info[:2] != (3, 14) or not usual or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("The locked packages are not for this Python %s. Install 64-bit Python 3.14, or set PYTHON to it." % version)
'

choose_python() {
    local reason="No Python was found. Install 3.14, or set PYTHON to it." said
    local candidates=(python3.14 python3 python py)
    [ -z "${PYTHON:-}" ] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        "$python" -c pass 2>/dev/null || continue
        said=$("$python" -c "$has_wheels" 2>&1) && return
        reason=$said
    done
    echo "$reason" >&2
    exit 1
}

tool() { # Windows keeps an environment's programs in Scripts.
    [ -d "$root/.venv/Scripts" ] && echo "$root/.venv/Scripts/$1" || echo "$root/.venv/bin/$1"
}

wanted=$(cat "$root/requirements.lock" "$root/pyproject.toml" | cksum)$root
if [ "$(cat "$root/.venv/installed" 2>/dev/null)" != "$wanted" ]; then
    choose_python
    echo "Setting up $root/.venv, which takes a few minutes the first time." >&2
    "$python" -m venv --clear "$root/.venv"
    "$(tool python)" -m pip install --quiet --no-compile -r "$root/requirements.lock" -e "$root" >&2
    echo "$wanted" >"$root/.venv/installed"
fi

case ${1:-} in
setup) ;;
lab) cd "$root" && exec "$(tool jupyter)" lab "${@:2}" ;;
test)
    cd "$root"
    "$(tool ruff)" check .
    "$(tool ruff)" format --check .
    "$(tool mypy)"
    exec "$(tool python)" -m pytest "${@:2}"
    ;;
*) exec "$(tool rockutils)" run "$@" ;;
esac
