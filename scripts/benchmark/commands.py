"""Commands as fresh processes, which is how agents and people ask all day."""

import json
import shutil
import time
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial

from bench import (
    ROOT,
    SESSIONS,
    SETTLING_SECONDS,
    SIZES,
    TASK,
    TRACKERS,
    WEIR,
    Bench,
    Cost,
    Workspace,
    compare,
    median,
    table,
    times,
)

PEERS = {
    "Taskwarrior": (TASK, "+READY", "export"),
    "gptodo": (str(ROOT / "target/tools/gptodo/bin/gptodo"), "next", "--json"),
    "Backlog.md": (
        str(ROOT / "target/tools/backlog/node_modules/.bin/backlog"),
        "task",
        "list",
        "--ready",
        "--json",
    ),
}
FLEET = '[pool.max]\nmax_sessions_per_day = 100000\n[agent.bob]\npool = "max"\n'
HISTORY = 'history = { path = "session-records.jsonl" }\n'
LOOKS = (
    *("next", "ready", "why task-000050", "status", "supply", "route", "review", "log --limit 20", "replay"),
    *("whatif --penalize tasks", "report quality", "report terms", "report experiments", "report routing"),
    "report agents",
)
COLUMNS = [f"{size:,} tasks" for size in SIZES]


def peers(bench: Bench) -> None:
    costs: dict[str, list[Cost]] = defaultdict(list)
    for size in SIZES:
        workspace = bench.workspace(size)
        workspace.with_taskwarrior()
        workspace.output("git", "init")
        for peer, argv in PEERS.items():
            costs[peer].append(workspace.time(*argv))
        for tracker in TRACKERS:
            workspace.configure(tracker=tracker)
            if len(workspace.weir("ready")["ready"]) != int((workspace.root / "ready").read_text()):
                raise RuntimeError(f"weir's answer is wrong for {size} tasks in {tracker}")
            for command in ("next", "ready"):
                costs[f"weir {command}, {tracker}"].append(workspace.time(WEIR, command, "--json"))
            costs[f"weir next, {tracker}, no cache"] += compare(partial(cold, workspace, "next"))

    def cell(name: str, index: int) -> str:
        own = costs[name][index].cpu_ms
        ratios = ", ".join(times(costs[peer][index].cpu_ms / own) for peer in ("Taskwarrior", "gptodo"))
        return f"{own:,.0f}" if name in PEERS else f"{own:.1f} ({ratios})"

    rows: list[list[str | float]] = [
        [name, *(cell(name, index) for index in range(len(SIZES))), costs[name][-1].mib] for name in costs
    ]
    table(["CPU ms (against Taskwarrior, gptodo)", *COLUMNS, "MiB"], rows)


def cold(workspace: Workspace, command: str) -> Cost:
    workspace.forget_cache()
    return workspace.once(WEIR, command, "--json")


def claim_and_finish(workspace: Workspace) -> tuple[Cost, Cost]:
    """`progress` leaves the tracker as it is, so that each round finds the same."""
    claim = workspace.once(WEIR, "claim", "--agent", "bob", "--json")
    session = workspace.weir("status")["running"][0]["session"]
    return claim, workspace.once(WEIR, "finish", str(session), "--outcome", "progress", "--json")


def every_command(bench: Bench) -> None:
    workspaces = [bench.workspace(size) for size in SIZES] + [bench.workspace(SIZES[1], SESSIONS)]
    for workspace in workspaces:
        workspace.configure(FLEET + HISTORY)
    rounds = [[claim_and_finish(workspace) for workspace in workspaces] for _ in range(21)]
    costs = {
        name: [median([found[column][step] for found in rounds]) for column in range(len(workspaces))]
        for step, name in enumerate(("claim", "finish"))
    }
    for look in LOOKS:
        costs[look] = compare(
            *(partial(workspace.once, WEIR, *look.split(), "--json") for workspace in workspaces)
        )
    rows: list[list[str | float]] = [
        [f"`{name}`", *(cost.wall_ms for cost in row), times(row[-1].wall_ms / row[1].wall_ms)]
        for name, row in costs.items()
    ]
    table(["Wall ms", *COLUMNS, f"{COLUMNS[1]}, {SESSIONS:,} sessions", "against none"], rows)


def history(bench: Bench) -> None:
    plain, laden = bench.workspace(SIZES[1]), bench.workspace(SIZES[1], SESSIONS)
    items = [{"id": number, "title": f"Story {number}", "body": "Read it. " * 20} for number in range(10_000)]
    (laden.root / "news.json").write_text(
        json.dumps({"produced_at": datetime.now(UTC).isoformat(), "items": items})
    )
    plain.configure(FLEET)
    laden.configure(FLEET + HISTORY)
    time.sleep(SETTLING_SECONDS)

    def first_import() -> Cost:
        shutil.rmtree(laden.root / ".weir", ignore_errors=True)
        laden.forget_cache()
        return laden.once(WEIR, "route", "--record")

    [imported], route = compare(first_import), laden.time(WEIR, "route")
    laden.configure(FLEET + HISTORY + '[lane.news]\nprompt = "Read it."\nsupply = { path = "news.json" }\n')
    plain.weir("route", "--record")
    without, both = compare(
        *(partial(workspace.once, WEIR, "next", "--json") for workspace in (plain, laden))
    )
    rows: list[list[str | float]] = [
        [f"Importing {SESSIONS:,} records", imported.wall_ms],
        ["`route` after that", route.wall_ms],
        [f"Added to `next` by those and a supply of {len(items):,} items", both.wall_ms - without.wall_ms],
    ]
    table(["With 1,000 tasks", "Wall ms"], rows)


def growth(bench: Bench) -> None:
    usual, tenfold = (bench.workspace(size) for size in (SIZES[-1], 10 * SIZES[-1]))
    costs = {
        "`next`, no cache": compare(*(partial(cold, workspace, "next") for workspace in (usual, tenfold)))
    }
    for command in ("next", "ready", "status"):
        costs[f"`{command}`"] = compare(
            *(partial(it.once, WEIR, command, "--json") for it in (usual, tenfold))
        )
    rows: list[list[str | float]] = [
        [name, large.cpu_ms, times(large.cpu_ms / small.cpu_ms), large.mib, times(large.mib / small.mib)]
        for name, (small, large) in costs.items()
    ]
    table(["100,000 tasks", "CPU ms", "against 10,000", "MiB", "against 10,000"], rows)
