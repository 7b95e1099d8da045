"""The judge's own process: a pair of facts in, an opinion out, each as one line of JSON.

It ends with its input, so it cannot outlive the node, however that dies.
"""

import sys
from pathlib import Path

import msgspec

from lorebus.meaning.relating import Opinion
from lorebus_services.projector.model.deberta import Deberta, softmax


def opinion_of(network: Deberta, stored: str, new: str) -> Opinion | None:
    forth, back = network.logits(stored, new), network.logits(new, stored)
    if forth is None or back is None:
        return None
    entails, contradicts = (
        [float(softmax(each)[network.labels[label]]) for each in (forth, back)]
        for label in ("entailment", "contradiction")
    )
    return Opinion(entails[0], entails[1], (contradicts[0], contradicts[1]))


def main(folder: Path) -> None:
    network = Deberta(folder)
    for line in sys.stdin.buffer:
        opinion = opinion_of(network, *msgspec.json.decode(line, type=tuple[str, str]))
        print(msgspec.json.encode(opinion).decode(), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
