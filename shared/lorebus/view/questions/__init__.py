"""The node's private API. It only grows: a node answers every older client.

A request is one line of JSON. The node replies with any number of progress lines, which show that
it is alive, and then one line with the answer or an error.
"""

from lorebus.view.questions.asking import Progress, Question, Reply, View
from lorebus.view.questions.delivery import Deliver, Relay
from lorebus.view.questions.erasure import Doomed, Erasures, Sweep, Tombstones
from lorebus.view.questions.log import (
    ALTERED,
    Cut,
    History,
    LogFilter,
    Logged,
    LogPage,
    Orders,
    ReadLog,
    Replay,
    Replayed,
    Rewind,
    Snapshots,
    TakeSnapshots,
    Unseen,
)
from lorebus.view.questions.memories import (
    CitedPaths,
    Dispute,
    Disputes,
    Everything,
    Lookup,
)
from lorebus.view.questions.search import (
    Compare,
    Comparison,
    Cosines,
    Explanation,
    Found,
    Match,
    Prepare,
    Probe,
    Related,
    Search,
)
from lorebus.view.questions.status import (
    API_VERSION,
    Describe,
    Hello,
    HowItStands,
    ModelTrouble,
    NodeInfo,
    Standing,
    TeamState,
    ViewStatus,
)

__all__ = [
    "ALTERED",
    "API_VERSION",
    "AnyQuestion",
    "CitedPaths",
    "Compare",
    "Comparison",
    "Cosines",
    "Cut",
    "Deliver",
    "Describe",
    "Dispute",
    "Disputes",
    "Doomed",
    "Erasures",
    "Everything",
    "Explanation",
    "Found",
    "Hello",
    "History",
    "HowItStands",
    "LogFilter",
    "LogPage",
    "Logged",
    "Lookup",
    "Match",
    "ModelTrouble",
    "NodeInfo",
    "Orders",
    "Prepare",
    "Probe",
    "Progress",
    "Question",
    "ReadLog",
    "Related",
    "Relay",
    "Replay",
    "Replayed",
    "Reply",
    "RepoQuestion",
    "Rewind",
    "Search",
    "Snapshots",
    "Standing",
    "Sweep",
    "TakeSnapshots",
    "TeamState",
    "Tombstones",
    "Unseen",
    "View",
    "ViewStatus",
]

RepoQuestion = (
    Search
    | CitedPaths
    | Prepare
    | Compare
    | Disputes
    | Everything
    | Lookup
    | Unseen
    | Orders
    | History
    | Replay
    | Rewind
    | ReadLog
    | Doomed
    | Tombstones
    | HowItStands
    | Describe
)
AnyQuestion = (
    Hello | Relay | Deliver | Sweep | TakeSnapshots | Cosines | ModelTrouble | RepoQuestion
)
