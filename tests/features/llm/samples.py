"""One exchange in each client's rows: a prompt, a tool call with its output, and a reply.

The shapes are those of Claude Code 2.1, Codex 0.177, Copilot CLI 1.0 and Gemini CLI 0.72, with
the rows in which they repeat themselves or inject text.
"""

import json

INJECTED = "<lorebus-memory>\n- [a1] INJECTED\n</lorebus-memory>"


def claude(number, prompt, command, output, reply):
    call = {"type": "tool_use", "id": f"c{number}", "name": "shell", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output}
    thought = {"type": "thinking", "thinking": "INJECTED"}
    return [
        {"type": "queue-operation", "content": prompt},
        {"type": "attachment", "attachment": {"type": "hook_success", "content": INJECTED}},
        {"type": "user", "message": {"role": "user", "content": prompt}},
        {"type": "api-request-blob", "message": {"role": "user", "content": prompt}},
        {"message": {"role": "assistant", "content": [thought, call]}, "type": "assistant"},
        {"message": {"role": "user", "content": [result]}, "type": "user"},
        {"message": {"content": [{"type": "text", "text": reply}]}, "type": "assistant"},
        *(
            {"type": "user", "message": {"content": "INJECTED"}, mark: True}
            for mark in ("isMeta", "isCompactSummary", "isSidechain")
        ),
    ]


def codex(number, prompt, command, output, reply):
    def item(kind, **payload):
        return {"type": "response_item", "payload": {"type": kind, **payload}}

    def event(kind, text):
        done = {"type": kind, "content": [{"type": "text", "text": text}]}
        return {"type": "event_msg", "payload": {"type": "item_completed", "item": done}}

    arguments = json.dumps({"command": command})
    return [
        {"type": "event_msg", "payload": {"type": "task_started"}},
        item("message", role="user", content=[{"type": "input_text", "text": "INJECTED"}]),
        item("message", role="user", content=[{"type": "input_text", "text": prompt}]),
        event("UserMessage", prompt),
        item("function_call", name="shell", arguments=arguments, call_id=f"c{number}"),
        item("function_call_output", call_id=f"c{number}", output=output),
        event("AgentMessage", reply),
        event("HookPrompt", "INJECTED"),
    ]


def copilot(number, prompt, command, output, reply):
    call = {"toolCallId": f"c{number}"}
    rows = [
        ("user.message", {"content": prompt, "transformedContent": f"{prompt} INJECTED"}),
        ("user.message", {"content": "INJECTED", "source": "skill-pdf"}),
        ("system.message", {"content": "INJECTED"}),
        ("tool.execution_start", call | {"toolName": "shell", "arguments": {"command": command}}),
        ("tool.execution_complete", call | {"result": {"content": f"{output}\n{INJECTED}"}}),
        ("assistant.message", {"content": reply}),
    ]
    return [{"type": kind, "data": data} for kind, data in rows]


def gemini(number, prompt, command, output, reply):
    hook = f"<hook_context>{INJECTED.replace('<', '&lt;').replace('>', '&gt;')}</hook_context>"
    attached = [{"text": "\n--- Content from referenced files ---"}, {"text": "INJECTED"}]
    call = {"id": f"c{number}", "name": "shell", "args": {"command": command}}
    result = [{"functionResponse": {"name": "shell", "response": {"output": output}}}]
    calling = {"id": f"g{number}", "type": "gemini", "content": ""}
    return [
        {
            "id": f"u{number}",
            "type": "user",
            "content": [{"text": f"{hook}\n\n{prompt}"}, *attached],
        },
        {"$set": {"lastUpdated": "2026-01-01T00:00:00Z"}},
        calling | {"toolCalls": [call]},
        calling | {"toolCalls": [call | {"result": result}]},
        {"id": f"r{number}", "type": "user", "content": result},
        {"id": f"a{number}", "type": "gemini", "content": reply},
    ]


def write_lines(file, rows):
    file.writelines(f"{json.dumps(row)}\n" for row in rows)


def write_document(file, rows, indent=2):
    """As older versions of Gemini CLI save a session."""
    gap = "\n" if indent else ""
    file.write(f'{{{gap}"sessionId": "s", "projectHash": "p", "messages": [')
    for number, row in enumerate(rows):
        file.write("," * bool(number) + gap + json.dumps(row, indent=indent))
    file.write(f"]{gap}}}")


FORMATS = {
    "claude": (claude, write_lines),
    "codex": (codex, write_lines),
    "copilot": (copilot, write_lines),
    "gemini": (gemini, write_lines),
    "gemini document": (gemini, write_document),
    "gemini document on one line": (gemini, lambda file, rows: write_document(file, rows, None)),
}


def save(path, exchanges, form="claude"):
    rows_of, write = FORMATS[form]
    with path.open("w", encoding="utf-8") as file:
        write(file, (row for n, each in enumerate(exchanges) for row in rows_of(n, *each)))
    return path
