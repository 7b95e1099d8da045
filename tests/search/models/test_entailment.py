import asyncio
import os
import random
import signal
import subprocess

import pytest
import tokenizers

from lorebus import Unavailable
from lorebus.base.settings import DEFAULT_JUDGE
from lorebus.node_api.launch import node_of, stop_node, wait_until
from lorebus_services.search.models import entailment, files
from lorebus_services.search.models.deberta import Deberta
from lorebus_services.search.models.entailment import EntailmentModel
from lorebus_services.search.models.unigram import UnigramTokenizer

STORED = "Route parameters are decoded with unquote, and a malformed escape gives a 400 error."
REWORDED = "unquote decodes route parameters, and a malformed escape results in a 400 error."
# What transformers computes from the same files. The last is long enough to need log buckets.
REFERENCE_LOGITS = {
    ("The pool is 10.", "The pool is 50."): [5.6249, -3.4118, -2.7077],
    ("`parse_url()` rejects  naïve input <= 3 kB", "金額は整数"): [1.2373, -1.8853, 0.6487],
    ("Step one is optional. " * 36 + "The pool is 10.", "The pool is small."): [
        -1.5753,
        -0.312,
        1.934,
    ],
}


def test_the_network_gives_the_reference_logits_and_none_for_a_long_pair(judge_files):
    network = Deberta(judge_files)
    for pair, logits in REFERENCE_LOGITS.items():
        assert network.logits(*pair)[0].tolist() == pytest.approx(logits, abs=1e-3)
        assert network.logits(*pair[::-1])[1].tolist() == pytest.approx(logits, abs=1e-3)
    assert network.logits("Step one is optional. " * 60, "The pool is small.") is None


def test_texts_are_cut_as_the_library_cuts_them(judge_files):
    path = judge_files / "tokenizer.json"
    pieces, library = UnigramTokenizer(path), tokenizers.Tokenizer.from_file(str(path)).compile()
    rng, ranges = random.Random(1), [(32, 127), (97, 123), (32, 33), (160, 0xD000)]
    noise = ["".join(chr(rng.randrange(*rng.choice(ranges))) for _ in range(40)) for _ in range(99)]
    for text in ("", "  ", "BaseWSGIServer.link_id", "金額は整数 naïve ﬁ ①\ty", STORED, *noise):
        assert pieces.ids(text) == list(library.encode(text, add_special_tokens=False).ids)
    assert set(pieces.ids("[SEP] [CLS] <0xFF>")).isdisjoint(pieces.special.values())


def test_an_idle_child_ends_and_its_opinions_stay(judge_files, monkeypatch):
    monkeypatch.setattr(entailment, "IDLE_SECONDS", 0.01)

    async def ask_twice():
        model = EntailmentModel(judge_files)
        opinion = await model.opinion(STORED, REWORDED)
        await asyncio.wait_for(model._child.wait(), 10)
        assert opinion.entails > 0.9
        assert (await model.opinion(STORED, REWORDED), model._child) == (opinion, None)

    asyncio.run(ask_twice())


def test_a_child_that_takes_too_long_is_ended_and_gives_no_opinion(judge_files, monkeypatch):
    monkeypatch.setattr(entailment, "ANSWER_SECONDS", 0.05)
    model = EntailmentModel(judge_files)
    assert (asyncio.run(model.opinion(STORED, REWORDED)), model._child) == (None, None)


def test_a_hook_does_not_fetch_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "user_cache_path", lambda _: tmp_path)
    with pytest.raises(Unavailable, match="not downloaded yet"):
        files.entailment_folder(DEFAULT_JUDGE, print, may_fetch=False)


def children_in(folder):
    listed = subprocess.check_output(["ps", "-Aww", "-o", "args="], text=True).splitlines()
    return [line for line in listed if line.endswith(f"models.deberta {folder}")]


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_child_starts_when_needed_and_ends_with_the_node(
    lone_repo, tmp_path, model_files, judge_files, is_killed
):
    folder = tmp_path / "judge"
    folder.symlink_to(judge_files)
    lone_repo.home.config.write_text(f'judge = "{folder}"')
    lone_repo.lore.remember(STORED)
    assert not children_in(folder)
    assert lone_repo.lore.remember(REWORDED).outcome == "reinforced"
    assert len(children_in(folder)) == 1
    if is_killed:
        os.kill(node_of(lone_repo.home).pid(), signal.SIGKILL)
        wait_until(lambda: not children_in(folder), 10)
    else:
        stop_node(lone_repo.home)
    assert not children_in(folder)


@pytest.mark.parametrize(("judge", "words"), [("off", "switched off"), (None, "does not run")])
def test_without_the_model_the_rules_decide_and_doctor_says_so(
    lone_repo, tmp_path, model_files, judge, words
):
    for name in files.ENTAILMENT_FILES:
        (tmp_path / name).write_text("broken")
    lone_repo.home.config.write_text(f'judge = "{judge or tmp_path}"')
    facts = STORED, REWORDED, "The pool is 10.", "The pool is 50."
    outcomes = [lone_repo.lore.remember(fact).outcome for fact in facts]
    assert outcomes == ["created", "created", "created", "conflict"]
    (check,) = (each for each in lone_repo.ask("doctor")["checks"] if each["name"] == "model")
    assert (check["level"], words in check["detail"]) == ("warning", True)
