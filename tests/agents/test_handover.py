"""Two subscriptions share a backlog."""

import threading
import time

from model_mock import Limit, Reply, Run, Turn, Write, steps
from workspace import DEADLINE_SECONDS, WorkspaceTest, unix_time

# Time for Codex to end one session and claim the next on a busy machine.
RESETS_IN_SECONDS = 20


class Handover(WorkspaceTest):
    def test_codex_finishes_claudes_branch_and_claude_returns_after_the_reset(self) -> None:
        self.config('[run]\ndeliver = "merge"')
        # The first task keeps Codex busy, so that Claude is the one to start the second.
        self.task("first", "TASK-FIRST", "priority: high", "tags: [needs:codex]")
        self.task("shared", "TASK-SHARED", "priority: medium")
        self.task("last", "TASK-LAST", "priority: low", "tags: [needs:claude]")
        limit_was_hit = threading.Event()
        reset = 0

        def claude(turn: Turn) -> Reply:
            nonlocal reset
            if "TASK-SHARED" in turn.prompt and turn.step == 0:
                return Write("half.txt", "by Claude\n")
            reset = reset or int(time.time()) + RESETS_IN_SECONDS
            limit_was_hit.set()
            return Limit(reset) if time.time() < reset else steps(Write("last.txt"), "weir: done")(turn)

        def codex(turn: Turn) -> Reply:
            limit_was_hit.wait(DEADLINE_SECONDS)
            work = Run("cat half.txt > whole.txt") if "TASK-SHARED" in turn.prompt else Write("first.txt")
            return steps(work, "weir: done")(turn)

        self.agent("claude", claude, 'capabilities = ["claude"]')
        self.agent("codex", codex, 'capabilities = ["codex"]')
        self.commit()
        sessions = self.run_sessions("--max-sessions", "4")

        by_agent = sorted(sessions, key=lambda session: session["agent"])
        self.assertEqual(
            [(session["agent"], session["work"]["id"], session["outcome"]) for session in by_agent],
            [
                ("claude", "shared", "unavailable"),
                ("claude", "last", "done"),
                ("codex", "first", "done"),
                ("codex", "shared", "done"),
            ],
            sessions,
        )
        cut_off, resumed, _, finished = by_agent
        self.assertEqual(finished["branch"], cut_off["branch"])
        self.assertEqual(self.git("show", "main:whole.txt"), "by Claude\n")
        self.assertLess(unix_time(finished["started_at"]), reset)
        self.assertGreaterEqual(unix_time(resumed["started_at"]), reset)
        self.assertEqual(self.git("grep", "--count", "state: done", "main").count("\n"), 3)
