"""Take nats-server, and nothing else, out of a tar archive."""

import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from lorebus_services.node.nats_program.command import StepFailed
from lorebus_services.node.nats_program.program import PROGRAM_NAME

MAX_PROGRAM_BYTES = 500_000_000


def extract_program(archive: Path, folder: Path) -> Path:
    # We name the file ourselves, so no name in the archive decides where anything is written.
    program = folder / PROGRAM_NAME
    try:
        with tarfile.open(archive) as tar:
            member = next(filter(_is_program, tar), None)
            if member is None or (content := tar.extractfile(member)) is None:
                raise StepFailed(f"{archive.name} holds no {PROGRAM_NAME}")
            with content, program.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise StepFailed(f"{archive.name} is not a readable archive") from error
    program.chmod(0o755)
    return program


def _is_program(member: tarfile.TarInfo) -> bool:
    named_so = PurePosixPath(member.name).name == PROGRAM_NAME
    return named_so and member.isfile() and member.size <= MAX_PROGRAM_BYTES
