"""Every target, by name."""

from fuzz.targets import agents, evidence, files, team, wiring

TARGETS = evidence.TARGETS | files.TARGETS | agents.TARGETS | team.TARGETS | wiring.TARGETS
