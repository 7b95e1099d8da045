"""Unpack Homebrew's bottle of nats-server into a folder, without installing it."""

from pathlib import Path

from lorebus_services.node.nats_program.archive import extract_program
from lorebus_services.node.nats_program.command import StepFailed, output_of
from lorebus_services.node.nats_program.program import PROGRAM_NAME

DOWNLOAD_TIMEOUT_SECONDS = 180.0
ANSWER_TIMEOUT_SECONDS = 30.0

_BOTTLE = ("--formula", "--force-bottle", PROGRAM_NAME)


def unpack_from_homebrew(folder: Path) -> Path:
    output_of(["brew", "fetch", *_BOTTLE], timeout_seconds=DOWNLOAD_TIMEOUT_SECONDS)
    answer = output_of(["brew", "--cache", *_BOTTLE], timeout_seconds=ANSWER_TIMEOUT_SECONDS)
    bottle = Path(answer.strip())
    if not bottle.is_file():
        raise StepFailed("brew downloaded no bottle")
    return extract_program(bottle, folder)
