"""The pinned agent CLIs, and how each is pointed at a model mock with a dummy key."""

import json
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "target/tools"
PINNED = [
    *(TOOLS / "npm/node_modules/.bin" / name for name in ("claude", "codex", "gemini", "opencode")),
    TOOLS / "gptme/bin/gptme",
]
BASICS = ("bash", "cat", "env", "git", "node", "sh", "touch", "uname")
# Gemini CLI would spend requests on choosing one, and the other two have no default.
MODELS = {"gemini": "gemini-2.5-pro", "opencode": "mock/model", "gptme": "local/mock"}


def fill_bin(folder: Path) -> None:
    """Makes `folder` a whole PATH. A system folder could hold someone's own, logged-in CLI."""
    for program in [*PINNED, *(Path(shutil.which(name) or name) for name in BASICS)]:
        if not (program.is_absolute() and program.exists()):
            raise FileNotFoundError(f"{program} is not installed; scripts/test installs the agent CLIs")
        (folder / program.name).symlink_to(program)


def point_at(url: str, harness: str, home: Path) -> dict[str, str]:
    """Writes the CLI's settings under `home`, and returns the variables that it needs."""
    match harness:
        case "claude":
            return {
                "ANTHROPIC_BASE_URL": url,
                "CLAUDE_CODE_OAUTH_TOKEN": "dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "CLAUDE_CODE_MAX_RETRIES": "1",
            }
        case "codex":
            write(
                home / ".codex/config.toml",
                f"""
                model_provider = "mock"
                analytics.enabled = false
                features.plugins = false

                [model_providers.mock]
                name = "mock"
                base_url = "{url}/v1"
                env_key = "MOCK_KEY"
                stream_max_retries = 1
                """,
            )
            return {"MOCK_KEY": "dummy"}
        case "gemini":
            settings = {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
            }
            write(home / ".gemini/settings.json", json.dumps(settings))
            return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}
        case "opencode":
            provider = {
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
                "models": {"model": {"cost": {"input": 3, "output": 15}}},
            }
            return {
                "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}}),
                "OPENCODE_DISABLE_AUTOUPDATE": "1",
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
            }
        case "gptme":
            return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "dummy", "GPTME_LLM_MAX_RETRIES": "2"}
    raise ValueError(f"no such harness: {harness}")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
