"""The dashboard's pages and the MCP tools."""

import http.client
import json
import socket
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench import SESSIONS, SIZES, Bench, Workspace, table
from commands import FLEET, HISTORY, claim_and_finish

PAGES = (
    "/",
    "/queue",
    "/queue?q=cache",
    "/review",
    "/sessions",
    "/reports",
    "/reports?days=30",
    "/api/status",
    "/metrics",
)
ROUNDS = 21


def servers(bench: Bench) -> None:
    waits: dict[str, list[float]] = defaultdict(list)
    for size in SIZES:
        workspace = bench.workspace(size, size * SESSIONS // SIZES[-1])
        workspace.configure(FLEET + HISTORY)
        claim_and_finish(workspace)
        for name, milliseconds in (*pages(workspace), *tools(workspace)):
            waits[name].append(milliseconds)
    columns = [f"{size:,} tasks, {size * SESSIONS // SIZES[-1]:,} sessions" for size in SIZES]
    table(["Wall ms", *columns], ([name, *row] for name, row in waits.items()))


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    answer = call()
    return (time.perf_counter() - started) * 1000, answer


def pages(workspace: Workspace) -> Iterator[tuple[str, float]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    connection = http.client.HTTPConnection(address)

    def get(path: str) -> None:
        connection.request("GET", path)
        reply = connection.getresponse()
        reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{path} answered {reply.status}")

    session = workspace.weir("log", "--limit", "1")["sessions"][0]["session"]
    with workspace.running("serve", "--listen", address):
        time.sleep(1)
        for page in (*PAGES, "/sessions/N"):
            path = page.replace("N", str(session))
            yield f"`GET {page}`", statistics.median(timed(partial(get, path))[0] for _ in range(ROUNDS))


def tools(workspace: Workspace) -> Iterator[tuple[str, float]]:
    waits: dict[str, list[float]] = defaultdict(list)
    with workspace.running("mcp", stdout=subprocess.PIPE) as server:

        def send(method: str, **message: Any) -> Any:
            assert server.stdin and server.stdout
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **message}).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"] if "id" in message else None

        def call(tool: str, **arguments: Any) -> Any:
            milliseconds, result = timed(
                partial(send, "tools/call", id=1, params={"name": tool, "arguments": arguments})
            )
            waits[tool].append(milliseconds)
            return result["structuredContent"]

        client = {"name": "benchmark", "version": "1"}
        send(
            "initialize",
            id=0,
            params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        send("notifications/initialized")
        for _ in range(ROUNDS):
            call("why", work=call("next")["work"]["id"])
            session = call("claim", agent="bob")["session"]
            call("heartbeat", session=session)
            call("status")
            call("finish", session=session, outcome="progress")
    return ((f"MCP `{tool}`", statistics.median(row)) for tool, row in waits.items())
