"""Network namespaces, which keep the real CLIs away from their vendors."""

import fcntl
import os
import socket
import struct
from pathlib import Path

OUTER = "WEIR_TEST_OUTER_NETWORK"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def isolated(argv: list[str]) -> list[str]:
    """`argv` in a new namespace. Anyone but root gets the right to make one from a user namespace."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", "--net", *as_root, "env", f"{OUTER}={namespace()}", *argv]


def start_loopback() -> None:
    """Refuses unless the process was started by `isolated`."""
    if os.environ.get(OUTER, namespace()) == namespace():
        raise RuntimeError("this test needs its own network namespace: run it with tests/agents/run.py")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def namespace() -> str:
    return str(Path("/proc/self/ns/net").readlink())
