"""Run the command as ``python -m rockutils``."""

from rockutils.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
