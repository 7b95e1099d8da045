"""The peers, each set up to run offline and called as its documentation says."""

from pathlib import Path

from benchmarks.peers.client import Call
from benchmarks.peers.contender import Contender
from benchmarks.peers.environments import MODEL_FOLDER, fetch_model, from_npm
from benchmarks.peers.memories import Memory


class ServerMemory(Contender):
    name = "server-memory"
    requirements = ("@modelcontextprotocol/server-memory@2026.8.31",)
    command = ("mcp-server-memory",)
    acknowledgement = "observations"

    @classmethod
    def install(cls) -> None:
        cls.programs = from_npm(cls.name, cls.requirements[0])

    @classmethod
    def version(cls) -> str:
        return cls.requirements[0].rpartition("@")[2]

    def settings(self) -> dict[str, str]:
        return {"MEMORY_FILE_PATH": str(self.home / "memory.jsonl")}

    def store(self, memory: Memory) -> Call:
        # It drops an entity whose name it has.
        entity = {"name": f"{memory.subject}: {memory.fact}", "entityType": "fact"}
        return "create_entities", {"entities": [entity | {"observations": [memory.reason]}]}

    def search(self, query: str, limit: int) -> Call:
        return "search_nodes", {"query": query}


class Memcite(Contender):
    name = "memcite"
    requirements = ("memcite[mcp]==1.0.1", "mcp<2")
    command = ("am-mcp",)
    acknowledgement = "Memory added"

    def store(self, memory: Memory) -> Call:
        path, start, end = memory.places[0]  # Its tool takes one.
        lines = {"file_path": path, "lines_start": start, "lines_end": end}
        return "memory_add", {"content": memory.text, "evidence_type": "file"} | lines

    def search(self, query: str, limit: int) -> Call:
        return "memory_query", {"query": query, "limit": limit}


class Legendary(Contender):
    name = "legendary-mcp"
    requirements = ("legendary-mcp==0.2.1", "tree-sitter-language-pack<1")
    command = ("legendary", "mcp")
    acknowledgement = '"anchors"'

    def prepare(self) -> None:
        super().prepare()
        self.run("legendary", "init")

    def store(self, memory: Memory) -> Call:
        anchors = [{"file": path, "lines": [start, end]} for path, start, end in memory.places]
        said = {"title": memory.subject, "body": f"{memory.fact} {memory.reason}"}
        return "remember", {"type": "decision", "anchors": anchors} | said

    def search(self, query: str, limit: int) -> Call:
        return "recall", {"query": query, "k": limit}


class Mem0(Contender):
    name = "mem0"
    requirements = ("mem0ai==2.2.1", "fastembed==0.10.0")
    command = ("python", "-P", str(Path(__file__).with_name("mem0_server.py")))
    searches_by_meaning = True
    acknowledgement = '"ADD"'

    @classmethod
    def install(cls) -> None:
        super().install()
        fetch_model()

    def settings(self) -> dict[str, str]:
        model = {"FASTEMBED_CACHE_PATH": str(MODEL_FOLDER.parent)}
        return model | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(self.home)}

    def store(self, memory: Memory) -> Call:
        return "add", {"text": memory.text}

    def search(self, query: str, limit: int) -> Call:
        return "search", {"query": query, "top_k": limit}


class MemoryService(Contender):
    name = "mcp-memory-service"
    requirements = ("mcp-memory-service==12.4.0", "onnxruntime", "tokenizers==0.23.3")
    command = ("memory", "server")
    searches_by_meaning = True
    acknowledgement = "stored successfully"

    @classmethod
    def install(cls) -> None:
        super().install()
        fetch_model()

    def prepare(self) -> None:
        models = self.home / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2"
        models.mkdir(parents=True)
        (models / "onnx").symlink_to(MODEL_FOLDER)

    def settings(self) -> dict[str, str]:
        # Its search for duplicates would refuse some of the memories, and only slows it down.
        off = ("MDNS", "HTTP", "BACKUP", "SEMANTIC_DEDUP")
        return {f"MCP_{feature}_ENABLED": "false" for feature in off} | {
            "MCP_MEMORY_STORAGE_BACKEND": "sqlite_vec",
            "MCP_MEMORY_SQLITE_PATH": str(self.home / "memory.db"),
            "MCP_MEMORY_USE_ONNX": "1",
            "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
        }

    def store(self, memory: Memory) -> Call:
        return "memory_store", {"content": memory.text}

    def search(self, query: str, limit: int) -> Call:
        return "memory_search", {"query": query, "limit": limit}


class BetterMemory(Contender):
    name = "bettermemory"
    requirements = ("bettermemory==8.0.0",)
    command = ("bettermemory",)
    acknowledgement = "committed"

    def settings(self) -> dict[str, str]:
        return {"BETTERMEMORY_DIR": str(self.home / "memories")}

    def store(self, memory: Memory) -> Call:
        return "memory_write", {"content": memory.text, "scopes": ["code"], "force": True}

    def search(self, query: str, limit: int) -> Call:
        return "memory_search", {"query": query, "max_results": limit}


TIMED = (ServerMemory, Memcite, Legendary, Mem0, MemoryService)
# bettermemory is far slower to store, so it is only asked to check code.
PEERS = {peer.name: peer for peer in (*TIMED, BetterMemory)}
