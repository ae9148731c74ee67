"""Run a module in the checkout's own environment, which is made on first use.

Needs only Python 3.11 or later:
    python3 scripts/bootstrap.py gw_jax reproduce
    python3 scripts/bootstrap.py pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
PYTHON = HOME / "bin" / "python"
STAMP = HOME / "installed.toml"  # the pyproject.toml of the last install that finished


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    wanted = (ROOT / "pyproject.toml").read_bytes()
    if not (STAMP.exists() and STAMP.read_bytes() == wanted):
        print(f"Installing gw-jax into {HOME}", file=sys.stderr)
        venv.create(HOME, with_pip=True, symlinks=True)
        install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[test,lint]"]
        if subprocess.run(install, stdout=sys.stderr).returncode:
            sys.exit("The install failed; pip says why above.")
        STAMP.write_bytes(wanted)
    os.execv(PYTHON, [PYTHON, "-m", *sys.argv[1:]])


if __name__ == "__main__":
    main()
