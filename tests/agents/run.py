#!/usr/bin/env python3
"""Runs the end-to-end tests, each in a network namespace of its own that has only loopback.

Usage: run.py [TEXT...]    only the tests whose names contain one of these
"""

import os
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from network import isolated

HERE = Path(__file__).resolve().parent
# Some tests spend most of their time waiting for a timeout or a reset.
AT_ONCE = min(len(os.sched_getaffinity(0)) + 1, 8)


def main() -> int:
    loader = unittest.TestLoader()
    everything = list(names_in(loader.discover(str(HERE))))
    names = [name for name in everything if any(text in name for text in sys.argv[1:] or [""])]
    if loader.errors or not names:
        print("\n".join(map(str, loader.errors)) or "no test has such a name", file=sys.stderr)
        return 2
    with ThreadPoolExecutor(AT_ONCE) as pool:
        failed = list(pool.map(passes, names)).count(False)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0


def names_in(suite: unittest.TestSuite) -> Iterator[str]:
    for test in suite:
        yield from names_in(test) if isinstance(test, unittest.TestSuite) else [test.id()]


def passes(name: str) -> bool:
    started = time.monotonic()
    argv = isolated([sys.executable, "-m", "unittest", name])
    result = subprocess.run(argv, cwd=HERE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    verdict, details = ("FAILED", result.stdout) if result.returncode else ("ok", "")
    print(f"{verdict:6} {time.monotonic() - started:3.0f}s  {name}\n{details}", end="", flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    sys.exit(main())
