"""Sets simnet up in `.venv`, with nothing but Python, and runs it or its tests.

python start.py             runs the `site` scenario
python start.py test ...    runs the tests, and passes what follows to pytest
python start.py ...         runs any other simnet command
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command: object, cwd: Path = Path()) -> None:
    if status := subprocess.call([str(part) for part in command], cwd=cwd):
        sys.exit(status)


def install(requirement: str, stamp: Path) -> None:
    """Install the checkout, unless that was done since its dependencies last changed."""
    project = (ROOT / "pyproject.toml").read_bytes()
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing into {VENV}. This takes a minute or two.", file=sys.stderr)
    run(sys.executable, "-m", "venv", VENV)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement, cwd=ROOT)
    stamp.write_bytes(project)


def main(arguments: "list[str]") -> None:
    if arguments[:1] != ["test"]:
        install(".", VENV / "installed")
        run(PYTHON, "-P", "-m", "simnet", *(arguments or ["run", "site"]))
        return
    install(".[dev]", VENV / "installed-dev")
    # One run first, or each worker would compile the same kernels.
    warm_up = "import logging, simnet; logging.basicConfig(level='INFO'); simnet.run('site')"
    run(PYTHON, "-c", warm_up, cwd=ROOT)
    run(PYTHON, "-m", "pytest", "--numprocesses=2", *arguments[1:], cwd=ROOT)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("simnet needs Python 3.11 or newer.")
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
