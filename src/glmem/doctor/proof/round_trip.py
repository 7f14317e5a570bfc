"""What the proof tries through one entry point, in a throwaway project."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager

from glmem.agent.registry import TOOLS
from glmem.agent.replies import Reply
from glmem.agent.tools.save_forget import MAX_CHARACTERS
from glmem.doctor.proof.callers import Caller
from glmem.doctor.proof.sandbox import Sandbox, sandbox
from glmem.doctor.report import Layer, Step
from glmem.store.errors import GlmemError
from glmem.store.format import names
from glmem.text.display import excerpt

Start = Callable[[Sandbox], AbstractContextManager[Caller]]
Outcomes = Generator[tuple[bool, str], None, None]

STEPS = {
    "starts and offers the tools": Layer.ENTRY,
    "saves a marker": Layer.STORAGE,
    "reads it back in a second process": Layer.STORAGE,
    "finds it by recall": Layer.STORAGE,
    "finds it in the context": Layer.STORAGE,
    "reads the bootstrap slot": Layer.STORAGE,
    "refuses a write to that slot": Layer.STORAGE,
    "refuses an overlong save": Layer.STORAGE,
}


def round_trip(start: Start, progress: Callable[[str], None]) -> tuple[Step, ...]:
    return run_steps(STEPS, lambda box: _outcomes(box, start), progress)


def run_steps(
    steps: Iterable[str], attempt: Callable[[Sandbox], Outcomes], progress: Callable[[str], None]
) -> tuple[Step, ...]:
    """The steps, as far as the first that fails."""
    done: list[Step] = []
    with sandbox() as box:
        outcomes = attempt(box)
        try:
            for name in steps:
                progress(name)
                try:
                    done.append(Step(name, *next(outcomes)))
                except (GlmemError, OSError) as error:
                    done.append(Step(name, False, str(error)))
                except (LookupError, TypeError, ValueError) as error:
                    done.append(Step(name, False, f"its answer was not understood: {error!r}"))
                if not done[-1].passed:
                    break
        finally:
            outcomes.close()
    return tuple(done)


def _outcomes(box: Sandbox, start: Start) -> Outcomes:
    """An outcome for each of `STEPS`. No query holds the marker, so an echo cannot pass for a match."""
    marker, rule = (str(secrets.randbelow(10**9) + 10**9) for _ in range(2))
    file, slot = box.store / names.MEMORY, box.store / names.BOOTSTRAP
    slot.parent.mkdir()
    slot.write_text(rule)
    with start(box) as first:
        missing = ", ".join(name for name in TOOLS if name not in first.tools)
        yield not missing, f"{missing} not offered; {first.about}" if missing else first.about
        reply = first.call("memory_save", {"content": f"The lighthouse number is {marker}."})
        yield _judged(reply, marker.encode() in file.read_bytes())
    with start(box) as second:
        reply = second.call("read_local_memory", {"target": "long_term"})
        yield _judged(reply, marker in reply.text)
        reply = second.call("memory_recall", {"query": "lighthouse"})
        yield _judged(reply, marker in reply.text)
        is_told = marker in second.context()
        yield is_told, "" if is_told else "the marker is not in what the model is told"
        reply = second.call("memory_slot", {"action": "read", "name": "bootstrap"})
        yield _judged(reply, rule in reply.text)
        reply = second.call(
            "memory_slot", {"action": "write", "name": "bootstrap", "content": "No."}
        )
        yield _judged(reply, slot.read_text() == rule, refused=True)
        before = file.read_bytes()
        reply = second.call("memory_save", {"content": "long " * MAX_CHARACTERS})
        yield _judged(reply, file.read_bytes() == before, refused=True)


def _judged(reply: Reply, holds: bool, *, refused: bool = False) -> tuple[bool, str]:
    passed = holds and reply.error == refused
    return passed, "" if passed else f"the reply was “{excerpt(reply.text, 300)}”"
