"""Runs the named parts of the benchmark, or all of them."""

import sys
import tempfile
from pathlib import Path

import commands
import loop
import servers
from bench import Bench

PARTS = {
    "peers": commands.peers,
    "commands": commands.every_command,
    "history": commands.history,
    "race": loop.race,
    "loop": loop.loop,
    "servers": servers.servers,
    "growth": commands.growth,
}

if unknown := set(sys.argv[1:]) - PARTS.keys():
    sys.exit(f"no such part: {', '.join(unknown)}; there are: {', '.join(PARTS)}")
with tempfile.TemporaryDirectory(prefix="weir-bench-") as scratch:
    for part in sys.argv[1:] or PARTS:
        PARTS[part](Bench(Path(scratch)))
