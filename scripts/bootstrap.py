"""Install this checkout into ./.venv, then run the demo or the tests. It needs only Python 3.15+.

Usage: python3 scripts/bootstrap.py demo | test [pytest options]
"""

import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

MINIMUM_PYTHON = (3, 15)
ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
COMMANDS = {  # the pip requirement, and the module to run with its arguments
    "demo": (".", ["bfcox", "demo"]),
    "test": (".[test]", ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]),
}


def has_current_environment() -> bool:
    """Whether .venv exists and was made by a Python that bfcox supports."""
    check = f"import sys; sys.exit(sys.version_info < {MINIMUM_PYTHON})"
    return PYTHON.exists() and subprocess.call([PYTHON, "-c", check]) == 0


def main(command_name: str = "", *options: str) -> "int | str":  # noqa: UP037 (runs on an old Python)
    if sys.version_info < MINIMUM_PYTHON:
        return "bfcox needs Python 3.15 or later, and this is Python " + platform.python_version()
    if command_name not in COMMANDS:
        return __doc__
    requirement, command = COMMANDS[command_name]
    if not has_current_environment():
        venv.create(ROOT / ".venv", clear=True, with_pip=True)
    print("Installing into .venv ...", flush=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement]
    return subprocess.call(install, cwd=ROOT) or subprocess.call(
        [PYTHON, "-m", *command, *options], cwd=ROOT
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
