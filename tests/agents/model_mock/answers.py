"""A successful answer in each API. Each builder returns it whole, and as a stream."""

import json
import time
import uuid

from .tools import Call
from .turn import Json

Event = tuple[str | None, Json | str]  # a server-sent event's name and data

FRESH_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 200, 50
INPUT_TOKENS = FRESH_TOKENS + CACHED_TOKENS
TOKENS_PER_ANSWER = INPUT_TOKENS + OUTPUT_TOKENS


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def typed(*events: Json) -> list[Event]:
    return [(event["type"], event) for event in events]


def anthropic_answer(model: str, reply: str | Call) -> tuple[Json, list[Event]]:
    block: Json
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": new_id("toolu"), "name": reply.name, "input": reply.args}
        opening = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.args)}
    else:
        block = {"type": "text", "text": reply}
        opening = {**block, "text": ""}
        delta = {"type": "text_delta", "text": reply}
    stop = {"stop_reason": "tool_use" if isinstance(reply, Call) else "end_turn"}
    usage = {
        "input_tokens": FRESH_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": 0,
        "output_tokens": OUTPUT_TOKENS,
    }
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    start: dict[str, object] = {
        **head,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "output_tokens": 1},
    }
    return {**head, "content": [block], **stop, "usage": usage}, typed(
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    )


def responses_answer(model: str, reply: str | Call) -> tuple[Json, list[Event]]:
    item: Json = {"id": new_id("item"), "status": "completed"}
    deltas: list[Json] = []
    if isinstance(reply, str):
        part = {"type": "output_text", "text": reply, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
        opening = {**item, "content": []}
        where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        deltas = [{"type": "response.output_text.delta", **where, "delta": reply}]
    else:
        item |= {"call_id": new_id("call"), "name": reply.name}
        if isinstance(reply.args, str):
            item |= {"type": "custom_tool_call", "input": reply.args}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.args)}
        opening = item
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    head = {"id": new_id("resp"), "created_at": int(time.time()), "model": model}
    whole = {**head, "object": "response", "status": "completed", "output": [item], "usage": usage}
    return whole, typed(
        {"type": "response.created", "response": head},
        {"type": "response.output_item.added", "output_index": 0, "item": opening},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    )


def chat_answer(model: str, reply: str | Call) -> tuple[Json, list[Event]]:
    message: Json = {"role": "assistant", "content": reply}
    finish = {"index": 0, "finish_reason": "stop"}
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.args)}
        call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        finish = {"index": 0, "finish_reason": "tool_calls"}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": model}
    whole = {**head, "object": "chat.completion", "choices": [{**finish, "message": message}]}
    chunk = {**head, "object": "chat.completion.chunk"}
    return {**whole, "usage": usage}, [
        (None, {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}),
        (None, {**chunk, "choices": [{**finish, "delta": {}}]}),
        (None, {**chunk, "choices": [], "usage": usage}),
        (None, "[DONE]"),
    ]


def gemini_answer(model: str, reply: str | Call) -> tuple[Json, list[Event]]:
    part: Json = {"text": reply}
    if isinstance(reply, Call):
        part = {"functionCall": {"name": reply.name, "args": reply.args}}
    whole = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
    return whole, [(None, whole)]


ANSWERS = {
    "anthropic": anthropic_answer,
    "responses": responses_answer,
    "chat": chat_answer,
    "gemini": gemini_answer,
}
