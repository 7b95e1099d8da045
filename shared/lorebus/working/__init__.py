"""What an agent keeps for the task at hand. It lies in files under the home, outside the log."""

from lorebus.working.excerpts import Excerpt, Line
from lorebus.working.memory import Context, WorkingMemory
from lorebus.working.outputs import Offloaded
from lorebus.working.tasks import TaskFinding, TaskState

__all__ = ["Context", "Excerpt", "Line", "Offloaded", "TaskFinding", "TaskState", "WorkingMemory"]
