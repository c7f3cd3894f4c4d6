"""One task, one real agent CLI, and each way in which its session can go."""

import time
import unittest

import clis
from model_mock import (
    BAD_LOGIN,
    TOKENS_PER_ANSWER,
    TOO_LONG,
    TOO_MANY_REQUESTS,
    Hang,
    Limit,
    Overage,
    Reply,
    Run,
    Write,
    steps,
)
from workspace import Json, WorkspaceTest, unix_time

# Some CLIs give `@` and `/` a meaning in a prompt.
TASK = "Write the greeting that @docs asks for.\n/usage is no command here."
WRITE = Write("hello.txt")


class EveryHarness(WorkspaceTest):
    harness: str
    # For a task with one tool call.
    answers = 2
    tells_the_reset = True
    # Long enough to start and send a request on a busy machine.
    hang_timeout = "30s"

    def setUp(self) -> None:
        super().setUp()
        self.task("greet", TASK)

    def session(self, *replies: Reply, timeout: str = "3m", check: str = '["cat", "hello.txt"]') -> Json:
        self.config(f'[run]\ndeliver = "merge"\ncheck = {check}')
        self.mock = self.agent(self.harness, steps(*replies), f'timeout = "{timeout}"')
        self.commit()
        [session] = self.run_sessions("--until-idle")
        self.assertTrue(any(TASK in turn.prompt for turn in self.mock.turns), f"no brief came: {session}")
        return session

    def assert_outcome(self, session: Json, outcome: str, note: str = "") -> None:
        self.assertEqual(session["outcome"], outcome, session)
        self.assertIn(note, session["note"] or "")
        state = "done" if outcome == "done" else "todo"
        self.assertIn(f"state: {state}", self.git("show", "main:tasks/greet.md"))

    def assert_task_is_untouched(self, session: Json, note: str) -> None:
        self.assert_outcome(session, "unavailable", note)
        self.assertIsNone(session["grade"])
        self.assertEqual([work["id"] for work in self.weir("ready")["ready"]], ["greet"])

    def test_a_written_file_is_merged_and_the_task_closed(self) -> None:
        session = self.session(WRITE, "I wrote it.\n\n**weir: done**")
        self.assert_outcome(session, "done")
        self.assertEqual(self.git("show", "main:hello.txt"), WRITE.text)
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertEqual(session["tokens"], self.answers * TOKENS_PER_ANSWER)
        self.assertIn("I wrote it.", self.transcript(session))

    def test_saying_done_without_a_change_is_a_noop(self) -> None:
        self.assert_outcome(self.session("weir: done"), "noop")

    def test_a_limit_parks_the_pool_and_keeps_what_was_written(self) -> None:
        reset = int(time.time()) + 4000
        session = self.session(WRITE, Limit(reset))
        self.assert_task_is_untouched(session, "")
        self.assertEqual(self.git("show", "weir/tasks/greet:hello.txt"), WRITE.text)
        parked_until = unix_time(self.pool(self.harness)["parked_until"])
        if self.tells_the_reset:
            self.assertEqual(parked_until, reset)
        else:
            self.assertGreater(parked_until, time.time())

    def test_a_bad_login_is_unavailable_and_no_limit(self) -> None:
        self.assert_task_is_untouched(self.session(BAD_LOGIN), BAD_LOGIN.message)
        self.assertIsNone(self.pool(self.harness)["parked_until"])

    def test_a_hang_before_the_first_answer_is_unavailable(self) -> None:
        session = self.session(Hang(), timeout=self.hang_timeout)
        self.assert_task_is_untouched(session, "timed out before the model answered")


class AllowedTheCheck(EveryHarness):
    def test_default_permissions_let_it_run_the_check(self) -> None:
        # The check makes the only change, so the session is a noop unless the agent ran it.
        clis.write(self.repo / "check.sh", 'touch "$1"\n')
        check = '["sh", "check.sh", "was checked"]'
        session = self.session(Run("sh check.sh 'was checked'"), "weir: done", check=check)
        self.assert_outcome(session, "done")
        self.assertIn("was checked", self.git("ls-tree", "--name-only", "main"))
        self.assertIn("sh check.sh 'was checked'", self.mock.turns[0].prompt)


class DeniedOtherCommands(AllowedTheCheck):
    def test_a_denied_command_is_the_reason_for_a_noop(self) -> None:
        clis.write(self.repo / "other.sh", "touch hello.txt\n")
        session = self.session(Run("sh other.sh"), "weir: done", check='["sh", "check.sh"]')
        self.assert_outcome(session, "noop", "sh other.sh")


class ReadsItsQuota(AllowedTheCheck):
    def test_a_session_fills_in_the_pools_windows(self) -> None:
        self.session(WRITE, "weir: done")
        used = {window["minutes"]: window["used"] for window in self.pool(self.harness)["windows"]}
        self.assertEqual(used.keys(), {300, 10080})
        # weir adds 1% for a session that ended after the reading.
        self.assertAlmostEqual(used[300], 0.42, delta=0.011)
        self.assertAlmostEqual(used[10080], 0.21, delta=0.011)

    def test_paid_overage_parks_the_pool_though_the_session_succeeds(self) -> None:
        reset = int(time.time()) + 4000
        self.assert_outcome(self.session(WRITE, Overage(reset, "weir: done")), "done")
        self.assertEqual(unix_time(self.pool(self.harness)["parked_until"]), reset)

    def test_a_busy_server_is_no_limit(self) -> None:
        self.assert_task_is_untouched(self.session(WRITE, TOO_MANY_REQUESTS), "")
        self.assertIsNone(self.pool(self.harness)["parked_until"])

    def test_a_task_too_long_for_the_model_fails(self) -> None:
        self.assert_outcome(self.session(TOO_LONG), "failed")


class Claude(DeniedOtherCommands, ReadsItsQuota):
    harness = "claude"
    hang_timeout = "10s"

    def test_it_stops_at_what_is_left_of_the_days_dollars(self) -> None:
        self.config("[pool.claude]\nmax_usd_per_day = 0.01")
        session = self.session(*(Write(f"{number}.txt") for number in range(20)), "weir: done")
        self.assert_outcome(session, "unavailable", "budget")
        self.assertAlmostEqual(session["cost_usd"], 0.01, delta=0.005)


class Codex(ReadsItsQuota):
    harness = "codex"
    hang_timeout = "10s"

    def test_it_works_outside_a_git_repo(self) -> None:
        self.config('[run]\nisolation = "none"')
        self.agent(self.harness, steps(WRITE, "weir: done"))
        [session] = self.run_sessions("--until-idle")
        self.assertEqual(session["outcome"], "done", session)
        self.assertEqual((self.repo / "hello.txt").read_text(), WRITE.text)


class Gemini(DeniedOtherCommands):
    harness = "gemini"
    tells_the_reset = False


class Opencode(DeniedOtherCommands):
    harness = "opencode"


class Gptme(EveryHarness):
    harness = "gptme"
    # It asks twice whether the model meant to finish.
    answers = 4


def load_tests(loader: unittest.TestLoader, *_: object) -> unittest.TestSuite:
    """Leaves out the base classes."""
    return unittest.TestSuite(map(loader.loadTestsFromTestCase, (Opencode, Gemini, Gptme, Claude, Codex)))
