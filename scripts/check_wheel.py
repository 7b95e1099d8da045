"""Build the sdist, and from it the wheel. Install that outside the checkout, and use it there.

The tests run on an editable install with the dev tools, so they cannot see a file that the wheel
lacks, or a dependency that only those tools bring. `make check-wheel` runs this.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = (ROOT / "shared" / "lorebus", ROOT / "services" / "lorebus_services")
UV = Path(sys.executable).with_name("uv")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="lorebus-wheel-") as scratch:
        wheel = build(Path(scratch, "dist"))
        if missing := missing_from(wheel):
            sys.exit(f"The wheel lacks {', '.join(missing)}.\nSee pyproject.toml and .gitignore.")
        python = install(wheel, Path(scratch, "environment"))
        subprocess.run([python, "-I", ROOT / "scripts" / "try_installed.py"], check=True)


def build(folder: Path) -> Path:
    uv("build", "--python", sys.executable, "--out-dir", folder)
    return next(folder.glob("*.whl"))


def missing_from(wheel: Path) -> list[str]:
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for path in package.rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        return sorted({*sources, "lorebus/base/build.stamp"} - set(archive.namelist()))


def install(wheel: Path, environment: Path) -> Path:
    python = environment / "bin" / "python"
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", python, "--constraint", "requirements.lock", wheel)
    return python


def uv(*arguments: str | Path) -> None:
    # Like pip, trust what the system trusts: a company's mirror may have its own authority.
    env = {"UV_SYSTEM_CERTS": "1"} | os.environ
    subprocess.run([UV, "--quiet", *arguments], cwd=ROOT, env=env, check=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"`{shlex.join(map(str, error.cmd))}` failed. Its reason is above.")
