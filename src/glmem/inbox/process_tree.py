"""A command and all that it starts, killed together when a block ends or glmem is killed outright."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

if sys.platform == "win32":
    import ctypes
    import struct
    from ctypes.wintypes import HANDLE

    from glmem.store.disk.processes import NO_WINDOW

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = HANDLE
    _CREATE_SUSPENDED = 0x4
    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _LIMITS = "qqI NNINII 6Q 4N"
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION. Its third field has the flags."""

    def _checked(result: int) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    @contextlib.contextmanager
    def process_tree(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Start it in a job object. Windows kills a job's processes when its one handle is closed."""
        limits = struct.pack(_LIMITS, 0, 0, _KILL_ON_JOB_CLOSE, *[0] * 16)
        with contextlib.ExitStack() as stack:
            job = HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
            stack.callback(_kernel.CloseHandle, job)
            # Suspended, or it could start a child before it is in the job.
            flags = _CREATE_SUSPENDED | NO_WINDOW
            child = stack.enter_context(subprocess.Popen(command, creationflags=flags, **options))
            stack.callback(child.kill)
            process = HANDLE(child._handle)  # type: ignore[attr-defined]
            _checked(
                _kernel.SetInformationJobObject(
                    job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)
                )
            )
            _checked(_kernel.AssignProcessToJobObject(job, process))
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
            yield child

else:
    import signal

    _GUARD = '(read _ <"/dev/fd/$0"; kill -9 0) & exec "$@"'

    @contextlib.contextmanager
    def process_tree(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Start it beside a guard, which kills the process group when a pipe that only glmem holds closes."""
        watched, held = os.pipe()
        with open(watched), open(held, "w"):
            guarded = ["/bin/sh", "-c", _GUARD, str(watched), *command]
            child = subprocess.Popen(guarded, start_new_session=True, pass_fds=[watched], **options)
            try:
                yield child
            finally:
                with contextlib.suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
