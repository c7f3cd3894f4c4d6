"""What a request says about the conversation, whichever API it is in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Api = Literal["anthropic", "responses", "chat", "gemini"]


@dataclass(frozen=True)
class Turn:
    prompt: str  # all that the user has said
    tools: frozenset[str]  # names of the tools on offer
    step: int  # how many tool results have come back


def read_turn(body: Json) -> Turn:
    items = body.get("messages") or body.get("input") or body.get("contents") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    said = (part.get("text") or "" for item in items if item.get("role") == "user" for part in parts_of(item))
    tools = (name for holder in (body, *items) for name in tool_names(holder.get("tools") or []))
    return Turn("\n".join(said), frozenset(tools), sum(map(is_tool_result, items)))


def api_of(path: str) -> Api | None:
    if path.endswith("/messages"):
        return "anthropic"
    if path.endswith("/responses"):
        return "responses"
    if path.endswith("/chat/completions"):
        return "chat"
    if path.endswith((":streamGenerateContent", ":generateContent")):
        return "gemini"
    return None


def parts_of(item: Json) -> list[Json]:
    content = item.get("content") or item.get("parts") or []
    return [{"text": content}] if isinstance(content, str) else content


def is_tool_result(item: Json) -> bool:
    return (
        item.get("role") == "tool"
        or item.get("type", "").endswith("_call_output")
        or any(p.get("type") == "tool_result" or "functionResponse" in p for p in parts_of(item))
    )


def tool_names(tools: list[Json]) -> Iterator[str]:
    for tool in tools:
        yield from tool_names(tool.get("functionDeclarations") or tool.get("tools") or [])
        if name := tool.get("function", tool).get("name"):
            yield name
