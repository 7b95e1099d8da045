"""What an agent keeps for the task at hand. It lies in files under the home, outside the log."""

from lorebus.working.memory import WorkingMemory

__all__ = ["WorkingMemory"]
