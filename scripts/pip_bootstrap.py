"""Put pip into a virtual environment, even where Python comes without it, as Debian's does."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

STEP_TIMEOUT_SECONDS = 300

# The system's hooks refresh the system's own caches, which a private update must leave alone.
APT_SETTINGS = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::Languages "none";
"""


def add_pip(python: Path) -> None:
    if not (_from_ensurepip(python) or _from_outer_pip(python) or _from_apt(python)):
        sys.exit(
            f"{sys.executable} has no working ensurepip or pip, and apt could not supply one.\n"
            "Check the network and the free disk space, or install Python's venv package "
            "(`sudo apt-get install python3-venv` on Debian and Ubuntu), or name another Python: "
            "make demo PYTHON=/path/to/python"
        )


def succeeds(*command: str | Path, folder: Path | None = None) -> bool:
    try:
        subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=STEP_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _from_ensurepip(python: Path) -> bool:
    return succeeds(python, "-I", "-m", "ensurepip", "--default-pip")


def _from_outer_pip(python: Path) -> bool:
    return succeeds(sys.executable, "-m", "pip", "--python", python, "install", "--no-user", "pip")


def _from_apt(python: Path) -> bool:
    if not shutil.which("apt-get"):
        return False
    print("This Python has no pip. Taking it from the python3-pip-whl package.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        wheel = _unpack_pip_wheel(Path(folder))
        # pip can run from inside its own wheel.
        return wheel is not None and succeeds(
            python, "-I", wheel / "pip", "--isolated", "install", "--no-user", "--no-index", wheel
        )


def _unpack_pip_wheel(folder: Path) -> Path | None:
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "apt.conf").write_text(APT_SETTINGS)
    private = ("-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}")
    apt = ("apt-get", "-c", f"{folder}/apt.conf", *private)
    # One broken source fails the update without spoiling the others.
    succeeds(*apt, "update")
    succeeds(*apt, "download", "python3-pip-whl", folder=folder)
    for package in folder.glob("*.deb"):
        succeeds("dpkg", "-x", package, folder / "files")
    return next(folder.glob("files/**/pip-*.whl"), None)
