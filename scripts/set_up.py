"""Make .venv ready for the Makefile, with the standard library alone and without root.

    set_up.py runtime   lorebus and what it needs to run
    set_up.py dev       the same, with the tools for tests and lint
    set_up.py uv        only uv, which must not depend on the lock that it is about to rewrite

A run may be interrupted anywhere: the next one repairs what it finds. An environment is made anew
only if its Python no longer runs or the checkout has moved, so packages added by hand stay.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from pip_bootstrap import add_pip, succeeds

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
INSTALLED = VENV / "lorebus-installed"
MADE_AT = VENV / "lorebus-made-at"

REQUIREMENTS = {"runtime": ".", "dev": ".[dev]"}


def main(wanted: str) -> None:
    with Path(__file__).open("rb") as lock:
        # `make -j test lint` must not run two installs at once.
        fcntl.flock(lock, fcntl.LOCK_EX)
        ensure_environment()
        if wanted == "uv":
            if not (VENV / "bin" / "uv").exists():
                pip_install("uv")
        elif not is_current(wanted):
            install(wanted)
        # Where Python is told to keep no bytecode, every command would compile the source anew.
        succeeds(
            PYTHON, "-I", "-m", "compileall", "-q", str(ROOT / "shared"), str(ROOT / "services")
        )


def ensure_environment() -> None:
    # The commands in .venv/bin hold the absolute path that they were installed under.
    moved = MADE_AT.exists() and MADE_AT.read_bytes() != bytes(VENV)
    check = "import sys; sys.exit(sys.version_info < (3, 11) or sys.prefix == sys.base_prefix)"
    if moved or not succeeds(PYTHON, "-I", "-c", check):
        print(f"Making .venv with Python {sys.version.split()[0]}.", flush=True)
        venv.create(VENV, clear=True, symlinks=True)
    if not MADE_AT.exists():
        MADE_AT.write_bytes(bytes(VENV))


def stamp(wanted: str) -> str:
    # By content, since switching branches touches files that it does not change.
    inputs = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "requirements.lock").read_bytes()
    return f"{wanted} {hashlib.sha256(inputs).hexdigest()}\n"


def is_current(wanted: str) -> bool:
    if not INSTALLED.exists() or not (VENV / "bin" / "lorebus").exists():
        return False
    return INSTALLED.read_text() in (stamp(wanted), stamp("dev"))


def install(wanted: str) -> None:
    print(f"Installing lorebus and its {wanted} dependencies into .venv.", flush=True)
    done = stamp(wanted)
    INSTALLED.unlink(missing_ok=True)
    pip_install("--constraint", "requirements.lock", "--editable", REQUIREMENTS[wanted])
    INSTALLED.write_text(done)


def pip_install(*arguments: str) -> None:
    forget_half_installed_packages()
    if not any(VENV.glob("lib/python*/site-packages/pip-*.dist-info")):
        add_pip(PYTHON)
    options = ("--quiet", "--no-input", "--no-user", "--disable-pip-version-check")
    command = [str(PYTHON), "-I", "-m", "pip", "install", *options, *arguments]
    if subprocess.run(command, cwd=ROOT, check=False).returncode != 0:
        sys.exit(
            "pip could not finish; its reason is above. Put that right and run make again.\n"
            "If pyproject.toml and requirements.lock disagree, run `make lock` first."
        )


def forget_half_installed_packages() -> None:
    """pip takes a package with metadata for installed, though it writes INSTALLER much later."""
    for metadata in VENV.glob("lib/python*/site-packages/*.dist-info"):
        if not (metadata / "INSTALLER").exists() or not (metadata / "RECORD").exists():
            shutil.rmtree(metadata)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in (*REQUIREMENTS, "uv"):
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except OSError as error:
        sys.exit(f"Could not set up .venv: {error}\nPut that right and run make again.")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run make again to carry on.")
