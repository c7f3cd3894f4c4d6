"""Errors in each API, and the headers in which subscriptions report their quota."""

from dataclasses import dataclass

from .turn import Api, Json


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    # The error's name at each vendor.
    anthropic: str
    openai: str
    google: str


@dataclass(frozen=True)
class Limit:
    """The 5-hour window is spent until this Unix time."""

    resets_at: int


@dataclass(frozen=True)
class Overage:
    """The 5-hour window is spent until this Unix time, and the answer is billed as an extra."""

    resets_at: int
    answer: str


BAD_LOGIN = Refusal(401, "Invalid credentials", "authentication_error", "invalid_api_key", "UNAUTHENTICATED")
TOO_LONG = Refusal(
    400,
    "prompt is too long: 2000000 tokens > 1000000 maximum",
    "invalid_request_error",
    "context_length_exceeded",
    "INVALID_ARGUMENT",
)
TOO_MANY_REQUESTS = Refusal(
    429, "Too many requests", "rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"
)
SPENT = Refusal(
    429, "The usage limit has been reached", "rate_limit_error", "usage_limit_reached", "RESOURCE_EXHAUSTED"
)
FIVE_HOUR_USE, WEEKLY_USE = 0.42, 0.21


def refusal_body(api: Api, reply: Refusal | Limit) -> tuple[int, Json]:
    refusal = SPENT if isinstance(reply, Limit) else reply
    error: Json = {"message": refusal.message}
    if api == "anthropic":
        return refusal.status, {"type": "error", "error": {**error, "type": refusal.anthropic}}
    if api == "gemini":
        error |= {"code": refusal.status, "status": refusal.google}
        if isinstance(reply, Limit):  # Google has no such window; a spent daily quota is the nearest thing.
            violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
            kind = "type.googleapis.com/google.rpc.QuotaFailure"
            error["details"] = [{"@type": kind, "violations": [violation]}]
    else:
        error |= {"type": refusal.openai, "code": refusal.openai}
        if isinstance(reply, Limit):
            error |= {"plan_type": "plus", "resets_at": reply.resets_at}
    return refusal.status, {"error": error}


def quota_headers(reply: object, since: int) -> dict[str, str]:
    """Both vendors' headers, for windows that began at `since`. A CLI ignores the other vendor's."""
    unified = "anthropic-ratelimit-unified"
    used, reset = FIVE_HOUR_USE, since + 300 * 60
    if isinstance(reply, Limit | Overage):
        used, reset = 1.0, reply.resets_at
    headers = {f"{unified}-status": "rejected" if used == 1 else "allowed", f"{unified}-reset": str(reset)}
    if reply != TOO_MANY_REQUESTS:  # Claude Code takes any 429 that names a window for a spent quota.
        headers[f"{unified}-representative-claim"] = "five_hour"
    if isinstance(reply, Overage):
        headers[f"{unified}-overage-status"] = "allowed"
        headers |= {"x-codex-credits-has-credits": "true", "x-codex-credits-unlimited": "false"}
    windows = ("5h", "primary", 300, used, reset), ("7d", "secondary", 10080, WEEKLY_USE, since + 10080 * 60)
    for anthropic, codex, minutes, used, reset in windows:
        headers |= {
            f"{unified}-{anthropic}-status": "rejected" if used == 1 else "allowed",
            f"{unified}-{anthropic}-utilization": f"{used:g}",
            f"{unified}-{anthropic}-reset": str(reset),
            f"x-codex-{codex}-used-percent": f"{used * 100:g}",
            f"x-codex-{codex}-window-minutes": str(minutes),
            f"x-codex-{codex}-reset-at": str(reset),
        }
    return headers
