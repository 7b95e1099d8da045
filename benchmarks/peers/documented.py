"""Facts in the words of a package's own authors: what each docstring says, with its lines."""

import ast
import random
import re
from collections.abc import Iterator

from benchmarks.drift.cases import Place
from benchmarks.peers.memories import Memory

MAX_CITED_LINES = 15
SENTENCE_WORDS = range(6, 40)

_VERBS = """add apply build call check clear close convert copy create decode encode extract find
format generate get handle invoke iterate join load look make mark measure open parse prepare print
read register remove render replace reset resolve return run send set show split start stop store
take test update use validate wrap write yield"""
_REASONS = (
    "Look here before writing another helper like {name}.",
    "The name {name} does not make that plain.",
    "Other parts of {package} rely on it.",
    "A change to {name} shows in the public behaviour of {package}.",
    "It took a while to find, in {module}.",
    "Tests of {module} should go through it.",
    "An override has to keep to this.",
    "It came up while tracing a bug through {module}.",
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def documented(path: str, source: bytes, rng: random.Random) -> Iterator[Memory]:
    package, module = path.split("/")[1], path.rpartition("/")[2].removesuffix(".py")
    for name, node in _definitions(ast.parse(source)):
        first, second, *_ = *_sentences(ast.get_docstring(node) or ""), "", ""
        if _is_prose(first) and (said := _as_predicate(first)):
            stock = rng.choice(_REASONS).format(name=node.name, package=package, module=module)
            end = min(node.end_lineno, node.lineno + MAX_CITED_LINES - 1)
            subject = f"{module} {node.name}".replace("_", " ").lower().split()
            reason = second if _is_prose(second) else stock
            place = Place(path, node.lineno, end)
            yield Memory(" ".join(subject[:3]), f"{name} {said}", (place,), reason)


def _definitions(scope: ast.Module | ast.ClassDef) -> Iterator[tuple[str, Definition]]:
    for node in scope.body:
        if isinstance(node, _DEFINITIONS):
            yield node.name, node
        if isinstance(node, ast.ClassDef):
            yield from ((f"{node.name}.{name}", each) for name, each in _definitions(node))


def _sentences(docstring: str) -> list[str]:
    plain = re.sub(r"(?::\w+:)?`+~?([^`]*)`+", r"\1", docstring)
    return re.split(r"(?<=\.) (?=[A-Z:.])", " ".join(plain.split()))


def _is_prose(sentence: str) -> bool:
    is_plain = re.fullmatch(r"[A-Z][^:\\<>]*\.", sentence) and sentence.isascii()
    return bool(is_plain) and len(sentence.split()) in SENTENCE_WORDS


def _as_predicate(sentence: str) -> str:
    """Turn "Copy the file" into "copies the file". Nothing, if it starts in another way."""
    first, rest = sentence.split(" ", 1)
    first, verbs = first.lower(), _VERBS.split()
    if first in ("a", "an", "the"):
        return "" if re.search(r"\b(is|are|can|will)\b", rest) else f"is {first} {rest}"
    if first in verbs:
        return f"{first.removesuffix('y')}{'ies' if first.endswith('y') else 's'} {rest}"
    return f"{first} {rest}" if first.removesuffix("s") in verbs else ""
