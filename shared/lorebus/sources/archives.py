"""OpenMemory's export is a zip. Nothing is unpacked to disk, and no stated size is trusted."""

import gzip
import io
import zipfile
import zlib
from typing import IO

from lorebus.errors import Refused

MAX_UNPACKED_BYTES = 64 * 2**20

# The second repeats the first, and does not say which memories were deleted.
_MEMBERS = ("memories.json", "memories.jsonl.gz", "memories.jsonl")
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)


def unpacked(data: bytes) -> bytes:
    """What is no archive comes back as it is."""
    try:
        if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            data = _member_of(data)
        return _within_limit(gzip.open(io.BytesIO(data))) if data[:2] == b"\x1f\x8b" else data
    except _DAMAGE as error:
        raise Refused("The archive is damaged or encrypted. Export it again.") from error


def _member_of(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {each.filename.rpartition("/")[2]: each for each in archive.infolist()}
        member = next((members[name] for name in _MEMBERS if name in members), None)
        if member is None:
            raise Refused("The archive has no memories.json. Unpack it, and name the files.")
        # The other methods unpack a whole chunk at once, however large it grows.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refused("The archive is packed in an unusual way. Unpack it first.")
        return _within_limit(archive.open(member))


def _within_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    with file:
        data = file.read(MAX_UNPACKED_BYTES + 1)
    if len(data) > MAX_UNPACKED_BYTES:
        raise Refused(f"It unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB. Unpack it first.")
    return data
