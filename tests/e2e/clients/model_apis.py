"""One step of a script, as the events that each provider's streaming API would send."""

import json
import secrets
from collections.abc import Callable, Iterator

from tests.e2e.clients.steps import Call, Json, Say, Step

Api = Callable[[Step], Iterator[Json | str]]


def api_at(path: str) -> Api | None:
    endings: dict[str, Api] = {
        "/messages": _anthropic,
        "/responses": _openai_responses,
        "/chat/completions": _openai_chat,
        ":generateContent": _gemini,
        ":streamGenerateContent": _gemini,
    }
    return next((api for ending, api in endings.items() if path.endswith(ending)), None)


def as_stream(events: Iterator[Json | str]) -> str:
    return "".join(map(_frame, events))


def _frame(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    heading = f"event: {event['type']}\n" if "type" in event else ""
    return f"{heading}data: {json.dumps(event)}\n\n"


def _id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"


def _anthropic(step: Step) -> Iterator[Json]:
    opening: Json
    match step:
        case Say(text):
            opening = {"type": "text", "text": ""}
            content, reason = {"type": "text_delta", "text": text}, "end_turn"
        case Call(tool, arguments):
            opening = {"type": "tool_use", "id": _id("toolu"), "name": tool, "input": {}}
            content = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            reason = "tool_use"
    usage = {"input_tokens": step.prompt_tokens, "output_tokens": 1}
    message = {"type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"id": _id("msg"), "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": opening}
    yield {"type": "content_block_delta", "index": 0, "delta": content}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai_responses(step: Step) -> Iterator[Json]:
    response, tokens = _id("resp"), step.prompt_tokens
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    yield {"type": "response.created", "response": {"id": response}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": _response_item(step)}
    yield {"type": "response.completed", "response": {"id": response, "usage": usage}}


def _response_item(step: Step) -> Json:
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        return {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    call: Json = {"call_id": _id("call"), "name": step.tool, "namespace": step.namespace}
    if isinstance(step.arguments, str):
        return call | {"type": "custom_tool_call", "input": step.arguments}
    if step.tool == "tool_search":
        search = {"type": "tool_search_call", "execution": "client", "arguments": step.arguments}
        return call | search
    return call | {"type": "function_call", "arguments": json.dumps(step.arguments)}


def _openai_chat(step: Step) -> Iterator[Json | str]:
    said: Json
    match step:
        case Say(text):
            said, reason = {"content": text}, "stop"
        case Call(tool, arguments):
            function = {"name": tool, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            said, reason = {"tool_calls": [call]}, "tool_calls"
    tokens = step.prompt_tokens
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    head = {"id": _id("chat"), "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    first = {"index": 0, "delta": said | {"role": "assistant"}, "finish_reason": None}
    yield head | {"choices": [first]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}
    yield "[DONE]"


def _gemini(step: Step) -> Iterator[Json]:
    part: Json
    match step:
        case Say(text):
            part = {"text": text}
        case Call(tool, arguments):
            part = {"functionCall": {"name": tool, "args": arguments}}
    tokens = step.prompt_tokens
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": tokens, "totalTokenCount": tokens + 1},
    }
