import subprocess
import sys

import pytest

from fuzz.campaign import Campaign
from fuzz.mutating import Mutator, Stretch
from fuzz.target import Target
from fuzz.targets import TARGETS
from lorebus import Refused
from tests.support.paths import ROOT

# Far more than any short input needs, so that no result depends on the machine's speed.
PATIENT_SECONDS = 60


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.stress
def test_a_parser_takes_its_samples_and_survives_their_mutants(name):
    target = TARGETS[name]
    target.check(target.samples[0])
    campaign = Campaign(target, seed=0, cap_seconds=PATIENT_SECONDS)
    campaign.try_mutants(200)
    assert campaign.findings == {}


def test_a_seed_decides_the_inputs():
    def inputs(seed):
        mutator = Mutator(TARGETS["hooks"], seed)
        return [(mutator.mutant(), mutator.stretch().to(100)) for _ in range(20)]

    assert inputs(1) == inputs(1) != inputs(2)


def test_a_crash_is_one_finding_and_a_refusal_is_none():
    def check(text):
        if not text.startswith("1"):
            raise Refused("No.")
        int(text)

    campaign = Campaign(Target(check, ["12"], ["x"]), seed=0, cap_seconds=PATIENT_SECONDS)
    campaign.try_mutants(100)
    assert [where.split()[0] for where in campaign.findings] == ["ValueError"]


def test_an_input_that_never_ends_is_stopped_and_shown_in_short():
    def check(_):
        while True:
            pass

    campaign = Campaign(Target(check, [""], [""]), seed=0, cap_seconds=0.01)
    campaign.try_stretch(Stretch(("<", "ab", ">")))
    ((where, finding),) = campaign.findings.items()
    assert (where.split()[0], finding.source) == ("OutOfTime", "'<' + 'ab' * 750 + '>'")


def test_the_command_reports_each_target_that_it_was_given():
    command = [sys.executable, "-m", "fuzz", "times", "--seconds", "0.05"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("times: ") and done.stdout.endswith(" inputs, 0 findings\n")
