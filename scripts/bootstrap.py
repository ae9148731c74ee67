"""Run a module in the checkout's own environment, which is made on first use.

Needs only the Python that .python-version names, on the PATH:
    python3 scripts/bootstrap.py gw_jax reproduce
    python3 scripts/bootstrap.py pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
VERSION = (ROOT / ".python-version").read_text().strip()
PYTHON = HOME / "bin" / f"python{VERSION}"
STAMP = HOME / "installed.toml"  # the pyproject.toml of the last install that finished


def set_up(*command: str | Path) -> None:
    if subprocess.run(command, stdout=sys.stderr, cwd=ROOT).returncode:
        sys.exit("The install failed; the reason is above.")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if not PYTHON.exists():
        if not shutil.which(PYTHON.name):
            sys.exit(f"gw-jax needs Python {VERSION}: install it, so that {PYTHON.name} runs.")
        set_up(PYTHON.name, "-m", "venv", "--clear", HOME)
    wanted = (ROOT / "pyproject.toml").read_bytes()
    if not (STAMP.exists() and STAMP.read_bytes() == wanted):
        print(f"Installing gw-jax into {HOME}", file=sys.stderr)
        # Most of what is installed is never imported, and compiling it would double the wait.
        set_up(PYTHON, "-m", "pip", "install", "-q", "--no-compile", "-e", ".[test,lint]")
        STAMP.write_bytes(wanted)
    os.execv(PYTHON, [PYTHON, "-m", *sys.argv[1:]])


if __name__ == "__main__":
    main()
