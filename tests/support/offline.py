"""Runs a command in a network namespace with only loopback: python -m tests.support.offline COMMAND...

Where no namespace can be had, as on macOS, it says so and runs the command as it is.
"""

import os
import socket
import struct
import subprocess
import sys
from functools import cache

_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP, so that iproute2 is not needed.


@cache
def wrapper():
    """What to put before a command; None where no namespace can be had."""
    for flags in ("-n", "-rn") if sys.platform == "linux" else ():
        try:
            subprocess.run(["unshare", flags, "true"], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return ["unshare", flags, sys.executable, "-P", __file__, "--inside"]
    return None


if __name__ == "__main__":
    command = sys.argv[1:]
    if command[0] == "--inside":
        import fcntl

        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        command = command[1:]
    elif wrapper():
        command = wrapper() + command
    else:
        print("No network namespace can be had here, so the network stays.", file=sys.stderr)
    os.execvp(command[0], command)
