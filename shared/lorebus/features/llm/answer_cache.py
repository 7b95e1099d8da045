"""What the language model was paid for already: finished work, and answers not yet acted on.

Without this cache the model is asked again, and the checks on a write keep duplicates out.
"""

import hashlib
import os
import time
from contextlib import suppress
from typing import TypeVar

import msgspec

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.errors import DiskTrouble
from lorebus.language.secrets import find_secret
from lorebus.log.subjects import repo_key

KEEP_ANSWER_SECONDS = 28 * 24 * 3_600

T = TypeVar("T")


class AnswerCache:
    def __init__(self, home: Home, repo: str, model: str) -> None:
        folder = home.llm_cache / repo_key(repo) / digest(model)
        self._finished, self._answers = folder / "finished", folder / "answers"
        home.prepare()
        try:
            for each in (self._finished, self._answers):
                each.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DiskTrouble(folder, error) from error
        self._drop_old_answers()

    def is_finished(self, key: str) -> bool:
        # pathlib would intern each name, and a long transcript has millions.
        return os.access(f"{self._finished}{os.sep}{key}", os.F_OK)

    def finish(self, key: str) -> None:
        write_private(self._finished / key, b"")
        self.drop(key)

    def answer(self, key: str, kind: type[T]) -> T | None:
        try:
            answer = msgspec.json.decode((self._answers / key).read_bytes(), type=kind)
            (self._answers / key).touch()
        except (OSError, msgspec.DecodeError):
            return None
        return answer

    def keep(self, key: str, answer: object) -> None:
        encoded = msgspec.json.encode(answer)
        if not find_secret(encoded.decode().replace('\\"', '"')):
            write_private(self._answers / key, encoded)

    def drop(self, key: str) -> None:
        with suppress(OSError):
            (self._answers / key).unlink()

    def _drop_old_answers(self) -> None:
        for path in self._answers.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - KEEP_ANSWER_SECONDS:
                    path.unlink()


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]
