"""The person's answer to a recall: it was not useful here, or it should have come."""

from __future__ import annotations

from collections.abc import Sequence

from glmem.safety.secrets import find_secrets
from glmem.store.errors import RefusedError
from glmem.store.format.marks import MAX_CUE_CHARACTERS, MAX_CUES, fitting_cues, split_cues
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.tui.keys import bind_main
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.workspace import Workspace

NOT_USEFUL = bind_main(
    "N", "not_useful", "not useful", "Not useful here: the words that matched no longer call it up"
)
_LONGEST_CUE = 120
"""In characters, so that one prompt leaves room for other cues."""


async def not_useful(
    workspace: Workspace, entry: Entry, words: Sequence[str], *, is_hold: bool
) -> None:
    """Make the words that matched no evidence for the entry. A hold has a command in their place."""
    if not words:
        workspace.say("No words are on record for this. Press c to add not:WORD to its cues.")
    elif is_hold:
        before = [command for command in entry.before if command not in words]
        done = f"It no longer holds {', '.join(words)}. {UNDO_HINT}"
        await workspace.attempt(lambda memory: memory.set_before(entry, before=before), done)
    else:
        await _add_cues(workspace, entry, [f"not:{_as_one_cue(word)}" for word in words])


async def should_come(workspace: Workspace, entry: Entry, prompt: str) -> None:
    if find_secrets(prompt):
        workspace.say("These words hold a credential, so they are not saved as a cue.")
    else:
        await _add_cues(workspace, entry, [_as_one_cue(prompt)])


def _as_one_cue(text: str) -> str:
    """Without the commas that would part it, and cut after a whole word."""
    cue = " ".join(split_cues(text))
    return cue if len(cue) <= _LONGEST_CUE else cue[: _LONGEST_CUE + 1].rsplit(" ", 1)[0]


async def _add_cues(workspace: Workspace, entry: Entry, wanted: Sequence[str]) -> None:
    """Add as many as fit, and say which. No cue that it has is dropped for them."""
    added = [cue for cue in fitting_cues([*entry.cues, *wanted]) if cue not in entry.cues]

    def add(memory: Memory) -> None:
        if not added:
            raise RefusedError(
                f"Its cues are full, at {MAX_CUES} or {MAX_CUE_CHARACTERS} characters. "
                "Press c to edit them."
            )
        # As it is now, since an agent may have given it cues while the row was shown.
        memory.set_cues(entry, cues=[*memory.get(entry.id).cues, *added])

    if set(wanted) <= set(entry.cues):
        workspace.say("Its cues say that already.")
    else:
        await workspace.attempt(add, f"Added to its cues: {', '.join(added)}. {UNDO_HINT}")
