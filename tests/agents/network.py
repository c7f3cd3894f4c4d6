"""Network namespaces, which keep the real CLIs away from their vendors."""

import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

OUTER = "WEIR_TEST_OUTER_NETWORK"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def isolated(argv: list[str]) -> list[str]:
    """`argv` in a new namespace that has loopback and nothing else."""
    with_loopback = ["env", f"{OUTER}={namespace()}", sys.executable, __file__]
    if os.geteuid() == 0:
        return ["unshare", "--net", *with_loopback, *argv]
    # Others are root in a user namespace just long enough to set the network up. Codex keeps a
    # folder in /tmp for each user id, and would trip over the real root's.
    as_oneself = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    return ["unshare", "--net", "--map-root-user", *with_loopback, *as_oneself, *argv]


def require_isolation() -> None:
    if os.environ.get(OUTER, namespace()) == namespace():
        raise RuntimeError("this test needs its own network namespace: run it with tests/agents/run.py")


def namespace() -> str:
    return str(Path("/proc/self/ns/net").readlink())


if __name__ == "__main__":
    require_isolation()
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvp(sys.argv[1], sys.argv[1:])
