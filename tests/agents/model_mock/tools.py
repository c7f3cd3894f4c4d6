"""Things that a model can do, as calls of each CLI's own tools."""

import json
from dataclasses import dataclass

from .turn import Json, Turn


@dataclass(frozen=True)
class Call:
    name: str
    args: Json | str  # raw text for a free-form tool

    def calls(self) -> list["Call"]:
        return [self]


@dataclass(frozen=True)
class Write:
    path: str
    text: str = "written by the model\n"

    def calls(self) -> list[Call]:
        lines = "".join(f"+{line}\n" for line in self.text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {self.path}\n{lines}*** End Patch\n"
        return [
            Call("Write", {"file_path": self.path, "content": self.text}),  # Claude Code
            Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}));"),  # Codex
            Call("write_file", {"file_path": self.path, "content": self.text}),  # Gemini CLI
            Call("write", {"filePath": self.path, "content": self.text}),  # opencode
            Call("save", {"path": self.path, "content": self.text}),  # gptme
        ]


@dataclass(frozen=True)
class Run:
    command: str

    def calls(self) -> list[Call]:
        command = {"command": self.command, "description": "Run a command"}
        return [
            Call("Bash", command),  # Claude Code
            Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': self.command})}));"),  # Codex
            Call("run_shell_command", command),  # Gemini CLI
            Call("bash", command),  # opencode
            Call("shell", {"command": self.command}),  # gptme
        ]


def call_for(action: Call | Write | Run, turn: Turn) -> Call | str:
    """The call that this CLI understands, or an answer that says that it offers none."""
    offered = (call for call in action.calls() if call.name in turn.tools)
    return next(offered, "I have no tool for that.")
