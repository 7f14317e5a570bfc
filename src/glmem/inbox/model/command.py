"""The model, which is a command: it gets the prompt on stdin and answers on stdout. No shell is used."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from glmem.inbox.model.replies import ReplyError
from glmem.safety.secrets import mask
from glmem.store.access import StoreAccess
from glmem.store.disk.locations import make_private
from glmem.store.errors import GlmemError, RefusedError, cause
from glmem.text.display import excerpt

# Extensions stay on, since one may be what provides the user's model.
DEFAULT = (
    "pi -p --no-tools --no-session --no-context-files --no-skills --no-prompt-templates"
    " --system-prompt 'Answer with JSON alone.'"
)
TIMEOUT_SECONDS = 300
_MAX_REPLY_BYTES = 256 * 1024
_MAX_ERROR_BYTES = 16 * 1024 * 1024
"""The limit for stderr, where Codex repeats the prompt and its reasoning."""
_SETTING = "`glmem config set model_command COMMAND` names another model."


class CallError(GlmemError):
    """The command failed, and would most likely fail again."""


class StoppedError(GlmemError):
    """The person stopped the run."""


@dataclass(frozen=True)
class ModelCommand:
    words: tuple[str, ...]
    folder: Path
    """An empty folder to run in, so that no project's settings, hooks or programs take part."""

    @classmethod
    def of(cls, memory: StoreAccess) -> ModelCommand:
        try:
            words = shlex.split(memory.config.model_command or DEFAULT)
        except ValueError as error:
            raise RefusedError(f"model_command cannot be split into words: {error}.") from None
        return cls(tuple(words), memory.dirs.cache / "model-calls")

    def __str__(self) -> str:
        return mask(shlex.join(self.words))

    @property
    def name(self) -> str:
        return mask(Path(self.words[0]).name)

    def arguments(self) -> list[str]:
        """The command line, with `~` expanded. Raises RefusedError if the program is not found."""
        program, *rest = map(os.path.expanduser, self.words)
        # A relative path would mean another program in each project, which could bring its own.
        if not os.path.isabs(found := shutil.which(program) or ""):
            raise RefusedError(
                f"The model's program {mask(program)!r} is neither on PATH nor a full path to "
                f"something that runs. {_SETTING}"
            )
        return [found, *rest]

    def ask(self, prompt: str, timeout: float, stop: threading.Event) -> str:
        """Run the command and give its reply. It gets temporary files, since a full pipe would block."""
        try:
            with (
                tempfile.TemporaryFile() as given,
                tempfile.TemporaryFile() as reply,
                tempfile.TemporaryFile() as errors,
            ):
                given.write(prompt.encode(errors="replace"))
                given.seek(0)
                folder = make_private(self.folder)
                child = subprocess.Popen(
                    self.arguments(),
                    stdin=given,
                    stdout=reply,
                    stderr=errors,
                    cwd=folder,
                    env=os.environ | {"GLMEM_DISABLED": "1", "PWD": str(folder)},
                    start_new_session=True,
                )
                try:
                    self._wait(child, reply, errors, timeout, stop)
                finally:
                    _end(child)
                if child.returncode:
                    said = _last_words(errors) or _last_words(reply) or "nothing"
                    raise CallError(
                        f"{self.name} ended with status {child.returncode}, and said: {said}"
                    )
                reply.seek(0)
                return reply.read(_MAX_REPLY_BYTES).decode(errors="replace")
        except OSError as error:
            raise CallError(f"Cannot run {self.name}: {cause(error)}. {_SETTING}") from None

    def _wait(
        self,
        child: subprocess.Popen[bytes],
        reply: IO[bytes],
        errors: IO[bytes],
        timeout: float,
        stop: threading.Event,
    ) -> None:
        deadline = time.monotonic() + timeout
        while True:
            has_ended = child.poll() is not None
            if _size(reply) > _MAX_REPLY_BYTES or _size(errors) > _MAX_ERROR_BYTES:
                raise ReplyError(f"The reply is over {_MAX_REPLY_BYTES // 1024} KB.")
            if has_ended:
                return
            if time.monotonic() > deadline:
                raise CallError(
                    f"{self.name} gave no answer in {timeout:g} s. --timeout allows it longer."
                )
            if stop.wait(0.02):
                raise StoppedError("Stopped.")


def _end(child: subprocess.Popen[bytes]) -> None:
    """Kill the command and all that it started, which could otherwise go on spending."""
    if child.poll() is None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                child.kill()
            else:
                os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _last_words(file: IO[bytes]) -> str:
    file.seek(max(0, _size(file) - 8000))
    lines = mask(file.read().decode(errors="replace")).strip().splitlines()
    return excerpt(" ".join(lines[-3:]), 300)
