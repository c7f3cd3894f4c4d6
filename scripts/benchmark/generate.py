"""Writes one seeded task graph in four tracker formats, and a history of past sessions.

Usage: generate.py OUT TASKS SESSIONS SEED

About 60% of the tasks are finished, 8% are waiting, and 30% depend on one to three earlier ones. Bodies are
0.5 to 4 KB. The history has 600 sessions a day, up to now. `ready` holds the number of tasks that are ready.
"""

from __future__ import annotations

import json
import random
import sys
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

Record = dict[str, object]

EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
SPAN_SECONDS = 365 * 24 * 3600
SESSIONS_PER_DAY = 600
DEPENDENT_SHARE = 0.30
DEPENDENCY_WINDOW = 50
BODY_BYTES = (500, 3900)

STATE_WEIGHTS = {
    "backlog": 18,
    "todo": 11,
    "active": 3,
    "waiting": 8,
    "done": 55,
    "cancelled": 5,
}
PRIORITY_WEIGHTS = {"high": 20, "medium": 50, "low": 30}
OUTCOME_WEIGHTS = {"productive": 70, "noop": 20, "failed": 10}

BEADS_STATUS = {
    "backlog": "open",
    "todo": "open",
    "active": "in_progress",
    "waiting": "blocked",
    "done": "closed",
    "cancelled": "closed",
}
BEADS_PRIORITY = {"high": 1, "medium": 2, "low": 3}
BACKLOG_STATUS = {
    "backlog": "To Do",
    "todo": "To Do",
    "active": "In Progress",
    "waiting": "Waiting",
    "done": "Done",
    "cancelled": "Done",
}
TASKWARRIOR_STATUS = {"done": "completed", "cancelled": "deleted"}

BACKLOG_CONFIG = """\
project_name: "Generated workspace"
default_status: "To Do"
statuses: ["To Do", "In Progress", "Waiting", "Done"]
labels: []
date_format: yyyy-mm-dd
auto_open_browser: false
remote_operations: false
auto_commit: false
check_active_branches: false
task_prefix: "task"
"""

CATEGORIES = ("code", "docs", "infra", "research", "review", "triage")
VERBS = ("Add", "Fix", "Refactor", "Document", "Test", "Profile", "Migrate", "Review")
SUBJECTS = (
    "the config loader",
    "the retry policy",
    "the search index",
    "the billing export",
    "the login flow",
    "the release pipeline",
    "the cache layer",
    "the webhook handler",
    "the audit log",
    "the upload queue",
)
FINDINGS = (
    "times out under load",
    "has no test for empty input",
    "logs the same warning twice",
    "keeps stale entries after a restart",
    "disagrees with its documentation",
    "returns 500 when a field is missing",
    "mangles names such as “Zoë”",
    "ignores the `--verbose` flag",
)
BLOCKERS = ("review by a maintainer", "upstream release", "reply from the vendor")
RUNNERS = (
    ("claude-code", "opus"),
    ("claude-code", "sonnet"),
    ("codex", "gpt-5"),
    ("gptme", "sonnet"),
)
RUN_TYPES = ("autonomous", "monitoring", "email")


@dataclass(frozen=True)
class Task:
    """One node of the graph, independent of any format."""

    number: int
    uuid: str
    title: str
    state: str
    priority: str
    created: datetime
    tags: tuple[str, ...]
    requires: tuple[Task, ...]
    waiting_for: str | None
    body: str

    @property
    def updated(self) -> datetime:
        return self.created + timedelta(hours=6)

    @property
    def finished(self) -> bool:
        return self.state in ("done", "cancelled")

    @property
    def ready(self) -> bool:
        if self.finished or self.state == "waiting":
            return False
        return all(dependency.finished for dependency in self.requires)

    @property
    def markdown_id(self) -> str:
        return f"task-{self.number:06d}"

    @property
    def beads_id(self) -> str:
        return f"bd-{self.number:06d}"

    @property
    def backlog_id(self) -> str:
        return f"TASK-{self.number}"


def pick(rng: random.Random, weights: dict[str, int]) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def spread(index: int, count: int) -> datetime:
    """The time of item `index` of `count`, spaced evenly over one year."""
    return EPOCH + timedelta(seconds=index * SPAN_SECONDS // count)


def rfc3339(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def make_title(rng: random.Random) -> str:
    return f"{rng.choice(VERBS)} {rng.choice(SUBJECTS)}"


def make_sentence(rng: random.Random) -> str:
    return f"{rng.choice(SUBJECTS).capitalize()} {rng.choice(FINDINGS)}."


def make_body(rng: random.Random) -> str:
    """Markdown of 0.5 to 4 KB: context, a checklist, then notes."""
    size = rng.randint(*BODY_BYTES)
    body = f"## Context\n\n{make_sentence(rng)} {make_sentence(rng)}\n\n## Steps\n\n"
    for _ in range(rng.randint(2, 6)):
        body += f"- [{rng.choice(' x')}] {make_title(rng)}\n"
    body += "\n## Notes\n\n"
    while len(body.encode()) < size:
        body += make_sentence(rng) + rng.choice(("\n", "\n", "\n\n"))
    return body.rstrip() + "\n"


def make_tasks(count: int, seed: int) -> list[Task]:
    rng = random.Random(f"tasks:{seed}")
    tasks: list[Task] = []
    for index in range(count):
        state = pick(rng, STATE_WEIGHTS)
        requires: list[Task] = []
        if tasks and rng.random() < DEPENDENT_SHARE:
            recent = tasks[-DEPENDENCY_WINDOW:]
            requires = rng.sample(recent, min(len(recent), rng.randint(1, 3)))
        tasks.append(
            Task(
                number=index + 1,
                uuid=str(uuid.UUID(int=rng.getrandbits(128), version=4)),
                title=f"{make_title(rng)} {index + 1}",
                state=state,
                priority=pick(rng, PRIORITY_WEIGHTS),
                created=spread(index, count),
                tags=tuple(rng.sample(CATEGORIES, rng.randint(1, 3))),
                requires=tuple(sorted(requires, key=lambda task: task.number)),
                waiting_for=rng.choice(BLOCKERS) if state == "waiting" else None,
                body=make_body(rng),
            )
        )
    return tasks


def make_sessions(count: int, seed: int) -> Iterator[Record]:
    rng, now = random.Random(f"sessions:{seed}"), datetime.now(UTC)
    for index in range(count):
        harness, model = rng.choice(RUNNERS)
        yield {
            "session_id": f"{index + 1:08x}",
            "timestamp": (now - timedelta(hours=1, days=(count - index) / SESSIONS_PER_DAY)).isoformat(),
            "harness": harness,
            "model": model,
            "run_type": rng.choice(RUN_TYPES),
            "category": rng.choice(CATEGORIES),
            "outcome": pick(rng, OUTCOME_WEIGHTS),
            "duration_seconds": rng.randint(30, 3000),
            "trajectory_grade": round(rng.betavariate(5, 3), 3),
            "cost_usd": round(rng.uniform(0.1, 3), 2),
        }


def as_markdown(task: Task) -> str:
    fields = [
        f"state: {task.state}",
        f"created: {task.created.isoformat()}",
        f"priority: {task.priority}",
        f"tags: [{', '.join(task.tags)}]",
    ]
    if task.requires:
        fields.append(f"requires: [{', '.join(t.markdown_id for t in task.requires)}]")
    if task.waiting_for:
        fields.append(f"waiting_for: {task.waiting_for}")
    return "\n".join(["---", *fields, "---", "", f"# {task.title}", "", task.body])


def as_backlog(task: Task) -> str:
    return "\n".join(
        [
            "---",
            f"id: {task.backlog_id}",
            f"title: {task.title}",
            f"status: {BACKLOG_STATUS[task.state]}",
            "assignee: []",
            f"created_date: '{task.created:%Y-%m-%d %H:%M}'",
            f"labels: [{', '.join(task.tags)}]",
            f"dependencies: [{', '.join(t.backlog_id for t in task.requires)}]",
            f"priority: {task.priority}",
            "---",
            "",
            "## Description",
            "",
            "<!-- SECTION:DESCRIPTION:BEGIN -->",
            task.body + "<!-- SECTION:DESCRIPTION:END -->",
            "",
        ]
    )


def as_beads(task: Task) -> Record:
    issue: Record = {
        "id": task.beads_id,
        "title": task.title,
        "description": task.body,
        "status": BEADS_STATUS[task.state],
        "priority": BEADS_PRIORITY[task.priority],
        "issue_type": "task",
        "created_at": rfc3339(task.created),
        "updated_at": rfc3339(task.updated),
        "labels": task.tags,
    }
    if task.finished:
        issue["closed_at"] = rfc3339(task.updated)
        issue["close_reason"] = task.state
    if task.requires:
        issue["dependencies"] = [
            {
                "issue_id": task.beads_id,
                "depends_on_id": dependency.beads_id,
                "type": "blocks",
                "created_at": rfc3339(task.created),
                "created_by": "generator",
            }
            for dependency in task.requires
        ]
    return issue


def as_taskwarrior(task: Task) -> Record:
    """Taskwarrior has no field for a long body, so it is left out."""
    updated = f"{task.updated:%Y%m%dT%H%M%SZ}"
    entry: Record = {
        "uuid": task.uuid,
        "description": task.title,
        "status": TASKWARRIOR_STATUS.get(task.state, "pending"),
        "priority": task.priority[0].upper(),
        "entry": f"{task.created:%Y%m%dT%H%M%SZ}",
        "modified": updated,
        "tags": task.tags,
    }
    if task.finished:
        entry["end"] = updated
    elif task.state == "active":
        entry["start"] = updated
    elif task.state == "waiting":
        entry["wait"] = "20990101T000000Z"
    if task.requires:
        entry["depends"] = [dependency.uuid for dependency in task.requires]
    return entry


def json_lines(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_workspace(out: Path, tasks: list[Task], sessions: Iterable[Record]) -> None:
    def write(name: str, text: str) -> None:
        (out / name).write_bytes(text.encode())

    for folder in ("tasks", ".beads", "backlog/tasks"):
        (out / folder).mkdir(parents=True)
    for task in tasks:
        slug = task.title.replace(" ", "-")
        write(f"tasks/{task.markdown_id}.md", as_markdown(task))
        write(f"backlog/tasks/task-{task.number} - {slug}.md", as_backlog(task))
    write("backlog/config.yml", BACKLOG_CONFIG)
    write(".beads/issues.jsonl", json_lines(map(as_beads, tasks)))
    entries = ",\n".join(json.dumps(as_taskwarrior(task)) for task in tasks)
    write("taskwarrior.json", f"[\n{entries}\n]\n")
    write("session-records.jsonl", json_lines(sessions))
    write("ready", str(sum(task.ready for task in tasks)))


if __name__ == "__main__":
    task_count, session_count, seed = map(int, sys.argv[2:])
    write_workspace(Path(sys.argv[1]), make_tasks(task_count, seed), make_sessions(session_count, seed))
