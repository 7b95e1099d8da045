"""The judge's own process: a pair of facts in, an opinion out, each as one line of JSON.

It ends with its input, so it cannot outlive the node, however that dies.
"""

import sys
from pathlib import Path

import msgspec

from lorebus.heap import trim_heap
from lorebus.meaning.relation import Entailment
from lorebus_services.projector.model.deberta import Deberta, softmax


def opinion_of(network: Deberta, stored: str, new: str) -> Entailment | None:
    if (logits := network.logits(stored, new)) is None:
        return None
    entails, contradicts = (
        softmax(logits)[:, network.labels[label]].tolist()
        for label in ("entailment", "contradiction")
    )
    return Entailment(entails[0], entails[1], (contradicts[0], contradicts[1]))


def main(folder: Path) -> None:
    network = Deberta(folder)
    for line in sys.stdin.buffer:
        opinion = opinion_of(network, *msgspec.json.decode(line, type=tuple[str, str]))
        print(msgspec.json.encode(opinion).decode(), flush=True)
        trim_heap()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
