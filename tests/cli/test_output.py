import io
import sys

from lorebus_services.cli import output as output_module
from lorebus_services.cli.output import Output, accepts


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_progress_bar_gives_the_terminal_back_before_a_question(monkeypatch):
    screen = Terminal()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
    monkeypatch.setattr(output_module, "BAR_DELAY_SECONDS", -1)
    output = Output()
    output.progress("Importing", 1, 2)
    assert accepts(output, "Go on?")
    output.lines([])
    before, question, after = screen.getvalue().partition("Go on?")
    assert ("Importing" in before, question, "Importing" in after) == (True, "Go on?", False)
