"""The questions that a process can ask the node. A module here has those of one topic."""

from lorebus.node_api.questions.background import Learn, Record, SendOutbox
from lorebus.node_api.questions.log import (
    BuildEarlierView,
    CompleteErasures,
    FindErasable,
    GetEventOrders,
    GetRetractions,
    ReadHistory,
    ReadLog,
    Replay,
    TakeSnapshots,
    Unseen,
)
from lorebus.node_api.questions.lookup import (
    ListCitedPaths,
    ListConflicts,
    ListEnforced,
    ListFamilies,
    ListForgotten,
    ListMemories,
    Lookup,
)
from lorebus.node_api.questions.search import Compare, Cosines, Search, WarmUp
from lorebus.node_api.questions.status import (
    GetNodeInfo,
    GetSyncStatus,
    GetViewStatus,
    ListRepositories,
    LoadModels,
)

# Each of these may name, as its `overlay`, the file that holds a checkout's shared folder.
InACheckout = (
    GetViewStatus
    | Search
    | Compare
    | ListMemories
    | ListEnforced
    | Lookup
    | ListConflicts
    | ListCitedPaths
    | GetSyncStatus
)
RepoQuestion = (
    Search
    | ListCitedPaths
    | WarmUp
    | Compare
    | ListConflicts
    | ListMemories
    | ListFamilies
    | ListForgotten
    | ListEnforced
    | Lookup
    | Unseen
    | GetEventOrders
    | ReadHistory
    | Replay
    | BuildEarlierView
    | ReadLog
    | FindErasable
    | GetRetractions
    | GetSyncStatus
    | GetViewStatus
)
AnyQuestion = (
    GetNodeInfo
    | ListRepositories
    | Record
    | SendOutbox
    | CompleteErasures
    | TakeSnapshots
    | Cosines
    | LoadModels
    | Learn
    | RepoQuestion
)
