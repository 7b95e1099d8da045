"""The fuzzer's command line."""

import click

from fuzz.campaign import Campaign
from fuzz.caps import cap_memory
from fuzz.targets import TARGETS


@click.command()
@click.argument("names", metavar="[TARGET]...", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=5.0, show_default=True, help="CPU time for each target.")
@click.option("--seed", default=0, show_default=True, help="Another one gives other inputs.")
def main(names: tuple[str, ...], seconds: float, seed: int) -> None:
    """Fuzz these parsers, or all. Prints each finding with its input, and then exits with 1.

    \b
    Example:
        python -m fuzz citations --seconds 60 --seed 7
    """
    cap_memory()
    found = 0
    for name in names or TARGETS:
        campaign = Campaign(TARGETS[name], seed)
        campaign.run_for(seconds)
        click.echo(f"{name}: {campaign.executions} inputs, {len(campaign.findings)} findings")
        for where, finding in campaign.findings.items():
            click.echo(f"  {where}: {finding.problem}\n    {finding.source}")
        found += len(campaign.findings)
    raise SystemExit(1 if found else 0)


main(prog_name="python -m fuzz")
