"""What the language model's runs return. A run that stops early still tells what it did."""

from typing import Literal

import msgspec

from lorebus.results import Memory

Action = Literal["confirm", "correct", "retire", "unsure"]
Outcome = Literal["confirmed", "corrected", "retired", "rejected", "left"]


class Rejected(msgspec.Struct, frozen=True):
    fact: str
    why: str


class Learnt(msgspec.Struct, kw_only=True):
    # The name under which the model's writes are recorded.
    agent: str
    memories: list[Memory] = []
    rejected: list[Rejected] = []
    chunks: int = 0
    # Finished by an earlier run, and not sent again.
    chunks_skipped: int = 0
    # Rows of the file that are too long, or not JSON, such as one that is still being written.
    damaged_rows: int = 0
    # Why a part of the transcript is still to be read.
    error: str | None = None


class Judgement(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    fact: str
    # As it was before the model read it.
    verdict: str
    # None where the model was not asked, or gave no usable answer.
    proposed: Action | None = None
    correction: str | None = None
    # `rejected` failed a check, and `left` is not the model's to settle here.
    outcome: Outcome
    why: str


class Judged(msgspec.Struct, kw_only=True):
    agent: str
    # As `check` gives them, after the judgements.
    memories: list[Memory] = []
    judgements: list[Judgement] = []
    # Valid memories that the model has upheld before, against the same code.
    unchanged: int = 0
    # Why some memories are still to be judged.
    error: str | None = None
