"""A loopback stand-in for the model APIs, so that the real agent CLIs run offline.

It speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini
generateContent, and accepts any credential. Its headers and error bodies are ones that the
pinned CLIs accept; they are not recordings of the vendors' services.
"""

from .answers import TOKENS_PER_ANSWER
from .refusals import BAD_LOGIN, TOO_LONG, TOO_MANY_REQUESTS, Limit, Overage
from .server import Hang, ModelMock, Reply, Script, steps
from .tools import Call, Run, Write
from .turn import Turn

__all__ = [
    "BAD_LOGIN",
    "TOKENS_PER_ANSWER",
    "TOO_LONG",
    "TOO_MANY_REQUESTS",
    "Call",
    "Hang",
    "Limit",
    "ModelMock",
    "Overage",
    "Reply",
    "Run",
    "Script",
    "Turn",
    "Write",
    "steps",
]
