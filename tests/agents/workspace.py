"""A scratch repo with tasks and agents, and the real `weir` binary to run in it."""

import json
import os
import subprocess
import tempfile
import unittest
from datetime import datetime
from pathlib import Path
from typing import Any

import clis
from model_mock import ModelMock, Script
from network import require_isolation

WEIR = str(clis.ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/weir")
DEADLINE_SECONDS = 240

Json = dict[str, Any]


class WorkspaceTest(unittest.TestCase):
    def setUp(self) -> None:
        require_isolation()
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="weir-test-")))
        self.repo, self.home, programs, temporary = (
            scratch / name for name in ("repo", "home", "bin", "tmp")
        )
        for folder in (self.repo, self.home, programs, temporary):
            folder.mkdir()
        clis.fill_bin(programs)
        # Codex will not set up its sandbox from a home inside the temporary folder.
        self.env = {"PATH": str(programs), "HOME": str(self.home), "TMPDIR": str(temporary)}
        clis.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")

    def config(self, text: str) -> None:
        with (self.repo / "weir.toml").open("a", encoding="utf-8") as file:
            print(text, file=file)

    def agent(self, harness: str, script: Script, *settings: str) -> ModelMock:
        """Adds an agent named after its harness, whose model follows `script`."""
        mock = self.enterContext(ModelMock(script))
        self.addCleanup(mock.shutdown)
        variables = clis.point_at(mock.url, harness, self.home)
        env = ", ".join(f"{name} = {json.dumps(value)}" for name, value in variables.items())
        model = [f'model = "{clis.MODELS[harness]}"'] if harness in clis.MODELS else []
        lines = [f"[agent.{harness}]", f'harness = "{harness}"', f"env = {{ {env} }}", *model, *settings]
        self.config("\n".join(lines))
        return mock

    def task(self, name: str, body: str, *fields: str) -> None:
        front = "\n".join(["state: todo", *fields])
        clis.write(self.repo / f"tasks/{name}.md", f"---\n{front}\n---\n# Task {name}\n\n{body}\n")

    def commit(self) -> None:
        self.git("init", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "--message=Start")

    def run_sessions(self, *options: str) -> list[Json]:
        self.call(WEIR, "run", *options)
        sessions: list[Json] = self.weir("log")["sessions"]
        return sessions

    def transcript(self, session: Json) -> str:
        return self.call(WEIR, "log", str(session["session"]))

    def pool(self, name: str) -> Json:
        pools: dict[str, Json] = {pool["pool"]: pool for pool in self.weir("status")["pools"]}
        return pools[name]

    def weir(self, *arguments: str) -> Json:
        answer: Json = json.loads(self.call(WEIR, "--json", *arguments))
        return answer

    def git(self, *arguments: str) -> str:
        return self.call("git", *arguments)

    def call(self, *argv: str, code: int = 0) -> str:
        result = subprocess.run(
            argv,
            cwd=self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=DEADLINE_SECONDS,
        )
        self.assertEqual(result.returncode, code, f"{argv}\n{result.stdout}\n{result.stderr}")
        return result.stdout


def unix_time(rfc3339: str) -> float:
    return datetime.fromisoformat(rfc3339).timestamp()
