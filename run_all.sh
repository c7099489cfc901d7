#!/usr/bin/env bash
# Makes .venv if need be, then runs the study.
#   ./run_all.sh [--profile quick|standard|paper] [--data SOURCE] [--out DIR]
#   ./run_all.sh test | lab | setup
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
bin=$root/.venv/bin
unset PYTHONDONTWRITEBYTECODE # Only the modules in use are compiled, once, on first import.

wanted=$(cat "$root/requirements.lock" "$root/pyproject.toml" | cksum)$root
if [ "$(cat "$root/.venv/installed" 2>/dev/null)" != "$wanted" ]; then
    for python in ${PYTHON:-} python3 python3.13 python3.12 python3.11 python ""; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    if [ -z "$python" ]; then
        echo "Python 3.11 or newer is needed. Install it, or set PYTHON to its path." >&2
        exit 1
    fi
    echo "Setting up $root/.venv, which takes a few minutes the first time." >&2
    "$python" -m venv --clear "$root/.venv"
    "$bin/python" -m pip install --quiet --no-compile -r "$root/requirements.lock" -e "$root" >&2
    echo "$wanted" >"$root/.venv/installed"
fi

case ${1:-} in
setup) ;;
lab) cd "$root" && exec "$bin/jupyter" lab "${@:2}" ;;
test)
    cd "$root"
    "$bin/ruff" check .
    "$bin/ruff" format --check .
    "$bin/mypy"
    exec "$bin/python" -m pytest "${@:2}"
    ;;
*) exec "$bin/rockutils" run "$@" ;;
esac
