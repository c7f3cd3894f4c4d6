"""`weir doctor` on the real CLIs."""

import json

from model_mock import steps
from workspace import WEIR, Json, WorkspaceTest

HARNESSES = ("claude", "codex", "gemini", "opencode", "gptme")


class Doctor(WorkspaceTest):
    def checks(self, code: int) -> dict[str, Json]:
        self.task("greet", "Write the greeting.")
        self.commit()
        printed = self.call(WEIR, "--json", "doctor", code=code)
        self.assertNotIn("dummy", printed)
        return {check["name"]: check for check in json.loads(printed)["checks"]}

    def test_clis_that_are_set_up_pass_with_no_request_made(self) -> None:
        mocks = [self.agent(harness, steps("Hello.")) for harness in HARNESSES]
        self.config("[pool.gemini]\nmax_sessions_per_day = 5\n[pool.gptme]\nmax_usd_per_day = 5")
        checks = self.checks(code=0)
        self.assertEqual([mock.turns for mock in mocks], [[]] * len(mocks))
        for harness in HARNESSES:
            self.assertRegex(checks[f"agent {harness}"]["why"], rf"^{harness} [\d.]+$")

    def test_a_missing_login_is_a_fault_and_a_withheld_key_is_named(self) -> None:
        self.env["ANTHROPIC_API_KEY"] = "dummy"
        quiet = 'env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1" }'
        for harness in ("claude", "codex", "gemini"):
            self.config(f'[agent.{harness}]\nharness = "{harness}"\n{quiet}')
        checks = self.checks(code=1)
        faults = [name for name, check in checks.items() if not check["ok"]]
        self.assertEqual(faults, ["agent claude: login", "agent codex: login", "agent gemini: login"])
        self.assertIn("claude auth login", checks["agent claude: login"]["fix"])
        self.assertIn(
            "ANTHROPIC_API_KEY is set here, and kept from it", checks["agent claude: billing"]["why"]
        )

    def test_a_key_that_is_passed_needs_a_cap(self) -> None:
        self.env["ANTHROPIC_API_KEY"] = "dummy"
        self.agent("claude", steps("Hello."), 'pass_env = ["ANTHROPIC_API_KEY"]')
        billing = self.checks(code=1)["agent claude: billing"]
        self.assertFalse(billing["ok"])
        self.assertIn("max_usd_per_day", billing["fix"])
