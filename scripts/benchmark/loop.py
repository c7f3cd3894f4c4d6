"""Many claims at once, and the loop of `weir run`."""

import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import SIZES, TASK, Bench, Workspace, table, times

RACERS = 16
# About 230 of them become ready in the end.
RACE_TASKS = 800
IDLE_SECONDS = 125


def race(bench: Bench) -> None:
    workspace = bench.workspace(RACE_TASKS)
    started = time.perf_counter()
    with ThreadPoolExecutor(RACERS) as pool:
        shares = pool.map(lambda racer: drain(workspace, f"racer-{racer}"), range(RACERS))
        claimed = [work for share in shares for work in share]
    ours = len(claimed) / (time.perf_counter() - started)
    if len(set(claimed)) != len(claimed) or workspace.weir("ready")["ready"]:
        raise RuntimeError("a task was claimed twice, or not at all")

    # Taskwarrior has no atomic claim, so it gets one worker. It is also spared the closing of each task.
    workspace.with_taskwarrior()
    started, count = time.perf_counter(), 0
    while count < 100 and (
        found := json.loads(workspace.output(TASK, "+READY", "-ACTIVE", "limit:1", "export"))
    ):
        workspace.output(TASK, found[0]["uuid"], "start")
        count += 1
    theirs = count / (time.perf_counter() - started)
    rows: list[list[str | float]] = [
        ["Taskwarrior, one worker: pick and start", theirs, ""],
        [f"weir, {RACERS} racing: claim, finish and close, {len(claimed)} tasks", ours, times(ours / theirs)],
    ]
    table(["As processes", "Tasks a second", "Ratio"], rows)


def drain(workspace: Workspace, agent: str) -> list[str]:
    claimed: list[str] = []
    while True:
        try:
            claim = workspace.weir("claim", "--agent", agent)
        except subprocess.CalledProcessError as failure:
            if failure.returncode != 3:
                raise
            return claimed
        claimed.append(claim["work"]["id"])
        workspace.weir("finish", str(claim["session"]), "--outcome", "done")


def loop(bench: Bench) -> None:
    rows: list[list[str | float]] = []
    for size in SIZES:
        workspace = bench.workspace(size)
        os.mkfifo(bell := workspace.root.with_name("bell"))
        agent = f'[agent.bot]\ncommand = ["sh", "-c", "echo >{bell}"]\n'
        workspace.configure(agent + '[[rule]]\nname = "only-new"\nwhen = "work.tier > 0"\nrefuse = true\n')
        with workspace.running("run") as run:
            delays = [until_started(workspace, bell, number) for number in range(21)]
            rows.append(
                [f"{size:,} tasks: ms from a new task's file to its agent, median", statistics.median(delays)]
            )
            if size == SIZES[-1]:
                rows.append([f"{size:,} tasks: % of a core while idle", 100 * share_of_core(run.pid)])
    table(["`weir run`", ""], rows)


def until_started(workspace: Workspace, bell: Path, number: int) -> float:
    time.sleep(0.5)
    started = time.perf_counter()
    (workspace.root / f"tasks/new-{number}.md").write_text("---\nstate: todo\npriority: urgent\n---\n# New\n")
    bell.read_bytes()
    return (time.perf_counter() - started) * 1000


def share_of_core(pid: int) -> float:
    def cpu_seconds() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    time.sleep(5)
    before = cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds() - before) / IDLE_SECONDS
