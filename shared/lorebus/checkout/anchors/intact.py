"""Remember that a citation was intact in a file, so that the same bytes are examined only once.

The checksum of a file would give away its short secrets, so it stays on this machine.
"""

from hashlib import sha256

import msgspec

from lorebus.base.lru import Lru
from lorebus.checkout.anchors.memo import Memo, Note
from lorebus.checkout.anchors.tree import File
from lorebus.domain.citation import Citation

MAX_KEPT_BYTES = 8 * 2**20

_known = Lru[bool](MAX_KEPT_BYTES)


def was_intact(memo: Memo, citation: Citation, file: File) -> bool:
    key = _key(citation, file)
    if _known.get(key):
        return True
    if is_noted := memo.recall(_name(citation)).stamp == _stamp(file):
        _known.keep(key, True)
    return is_noted


def note_intact(memo: Memo, citation: Citation, file: File) -> None:
    _known.keep(_key(citation, file), True)
    memo.keep(_name(citation), Note(stamp=_stamp(file)))


def _key(citation: Citation, file: File) -> tuple[int, int, int]:
    return hash(msgspec.msgpack.encode(citation)), file.checksum, len(file.data)


def _name(citation: Citation) -> str:
    return f"intact-{sha256(msgspec.msgpack.encode(citation)).hexdigest()[:32]}"


def _stamp(file: File) -> str:
    return f"{file.checksum}:{len(file.data)}"
