"""Generated workspaces, and a stopwatch for whole processes."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WEIR = os.environ.get("WEIR", str(ROOT / "target/release/weir"))
SEED = os.environ.get("SEED", "1")
TASK = str(ROOT / "target/tools/taskwarrior/usr/bin/task")
SIZES = (100, 1_000, 10_000)
SESSIONS = 100_000
TRACKERS = {"markdown": "tasks", "beads": ".beads/issues.jsonl", "backlog": "backlog"}
# weir does not trust its cache for a file that was written within the last moments.
SETTLING_SECONDS = 2.5


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    wall_ms: float
    mib: float


@dataclass(frozen=True)
class Workspace:
    root: Path
    env: dict[str, str]

    def configure(self, more: str = "", tracker: str = "markdown") -> None:
        source = f'[source.tasks]\nkind = "{tracker}"\npath = "{TRACKERS[tracker]}"\n'
        (self.root / "weir.toml").write_text(source + more)

    def forget_cache(self) -> None:
        shutil.rmtree(Path(self.env["HOME"], ".cache"), ignore_errors=True)

    def output(self, *argv: str) -> str:
        return subprocess.run(
            argv, cwd=self.root, env=self.env, capture_output=True, text=True, check=True
        ).stdout

    def weir(self, *args: str) -> Any:
        return json.loads(self.output(WEIR, "--json", *args))

    def start(self, *argv: str, stdout: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            argv, cwd=self.root, env=self.env, stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.DEVNULL
        )

    @contextlib.contextmanager
    def running(self, *args: str, stdout: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
        with self.start(WEIR, *args, stdout=stdout) as child:
            try:
                yield child
            finally:
                child.kill()

    def once(self, *argv: str) -> Cost:
        started = time.perf_counter()
        with self.start(*argv) as child:
            if child.stdin:
                child.stdin.close()
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{argv} failed in {self.root}")
        wall_ms = (time.perf_counter() - started) * 1000
        return Cost((usage.ru_utime + usage.ru_stime) * 1000, wall_ms, usage.ru_maxrss / 1024)

    def time(self, *argv: str) -> Cost:
        return compare(lambda: self.once(*argv))[0]

    def with_taskwarrior(self) -> None:
        Path(self.env["HOME"], ".taskrc").write_text(f"data.location={self.root}/.task\nverbose=nothing\n")
        self.output(TASK, "import", "taskwarrior.json")


@dataclass(frozen=True)
class Bench:
    scratch: Path

    def workspace(self, tasks: int, sessions: int = 0) -> Workspace:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "home").mkdir()
        # In a process of its own: a child's peak memory is never under its parent's.
        generate = [sys.executable, str(Path(__file__).with_name("generate.py")), str(folder / "repo")]
        subprocess.run([*generate, str(tasks), str(sessions), SEED], check=True)
        env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "TZ": "UTC", "LANG": "C.UTF-8"}
        workspace = Workspace(folder / "repo", env)
        workspace.configure()
        os.sync()
        time.sleep(SETTLING_SECONDS)
        return workspace


def compare(*runs: Callable[[], Cost]) -> list[Cost]:
    """The median cost of each, after a warm-up. They take turns, so that drift touches all alike."""
    slowest_ms = max(run().wall_ms for run in runs)
    rounds = [[run() for run in runs] for _ in range(max(3, min(31, int(1500 / slowest_ms))))]
    return [median(costs) for costs in zip(*rounds, strict=True)]


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        *(statistics.median(values) for values in zip(*(vars(cost).values() for cost in costs), strict=True))
    )


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}\N{MULTIPLICATION SIGN}"


def table(names: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    lines = [names, ["---", *["--:"] * (len(names) - 1)], *rows]
    for line in lines:
        print("|", " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in line), "|")
    print(flush=True)
