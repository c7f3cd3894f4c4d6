"""Claude Code, as an interactive agent would use it, takes work through `weir mcp`."""

import json

import clis
from model_mock import Call, ModelMock, steps
from workspace import WEIR, WorkspaceTest


class Mcp(WorkspaceTest):
    def test_claude_claims_and_finishes_a_task(self) -> None:
        self.task("greet", "Write the greeting.")
        script = steps(
            Call("mcp__weir__claim", {"agent": "me"}),
            Call("mcp__weir__heartbeat", {"session": 1}),
            Call("mcp__weir__finish", {"session": 1, "outcome": "done", "note": "Greeted."}),
            "All done.",
        )
        mock = self.enterContext(ModelMock(script))
        self.addCleanup(mock.shutdown)
        self.env |= clis.point_at(mock.url, "claude", self.home)
        # Otherwise the model would have to search for the tools first.
        self.env["ENABLE_TOOL_SEARCH"] = "false"
        self.call("claude", "mcp", "add", "weir", "--", WEIR, "mcp")

        printed = self.call(
            "claude",
            "--print",
            "Work.",
            "--output-format=stream-json",
            "--verbose",
            "--allowedTools=mcp__weir",
        )

        events = [json.loads(line) for line in printed.splitlines()]
        results = [event["message"]["content"][0] for event in events if event["type"] == "user"]
        self.assertEqual([result.get("is_error", False) for result in results], [False] * 3, printed)
        self.assertIn("Write the greeting.", json.dumps(results[0]))
        [session] = self.weir("log")["sessions"]
        self.assertEqual((session["agent"], session["outcome"], session["note"]), ("me", "done", "Greeted."))
        self.assertIn("state: done", (self.repo / "tasks/greet.md").read_text())
