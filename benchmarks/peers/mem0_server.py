"""mem0 is a library, so this puts the least possible MCP server in front of it.

It runs in mem0's environment. With no SDK to load or to pass through, it flatters mem0.
"""

import json
import os
import sys

from mem0 import Memory

USER = "team"


def open_memory(folder: str) -> Memory:
    vectors = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384}
    model = {"model": "sentence-transformers/all-MiniLM-L6-v2"}
    # It must be given a language model. With `infer=False` it asks none, and this URL names none.
    unused = {"api_key": "unused", "openai_base_url": "unused:"}
    return Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": vectors},
            "embedder": {"provider": "fastembed", "config": model},
            "llm": {"provider": "openai", "config": unused},
            "history_db_path": f"{folder}/history.db",
        }
    )


def call(memory: Memory, name: str, arguments: dict) -> object:
    if name == "add":
        return memory.add(arguments["text"], user_id=USER, infer=False)
    return memory.search(filters={"user_id": USER}, **arguments)


def main() -> None:
    memory = open_memory(os.environ["MEM0_DIR"])
    for message in map(json.loads, sys.stdin):
        if "id" not in message:
            continue
        result = {}
        if message["method"] == "tools/call":
            text = json.dumps(call(memory, **message["params"]), ensure_ascii=False)
            result = {"content": [{"type": "text", "text": text}]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
