"""`/remember`, `/forget`, `/todo` and `/memory`: what the person types inside pi, and its model never sees."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable
from typing import NamedTuple

from glmem.agent.session import Session, background_command
from glmem.context.feed import Feed
from glmem.safety.secrets import find_secrets, mask
from glmem.store.disk.processes import start_detached
from glmem.store.errors import RefusedError
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.settings.project import FLAG_VARIABLES
from glmem.text.display import counted, excerpt

_MEMORY_USAGE = (
    "/memory show prints the text; /memory on|off [global|local] holds for this conversation; "
    "/memory search TEXT looks in memory and past conversations; /memory learn|tidy asks for proposals."
)
_MOST_TASKS = 30
_MOST_HITS = 5
_PASSAGE = 200
_WHOLE_ID = 12
_PLANNING_SECONDS = 20


class CommandTarget(NamedTuple):
    """What a slash command works on."""

    memory: Memory
    """The memory, with changes recorded as the person's."""
    env: dict[str, str]
    """The conversation's own flags, which a command may change."""
    feed: Callable[[], Feed]
    """What the conversation is told, brought up to date."""
    status: Callable[[], str]
    session: Session
    to_forget: list[Entry]
    """The entry that `/forget` last showed, until it is answered."""


def run(conversation: CommandTarget, name: str, text: str) -> str:
    """Run a slash command, and give what to show the person. Raises a GlmemError that says what to do."""
    if name not in _COMMANDS:
        raise RefusedError(f"There is no command /{name:.40}. Run `glmem install` again.")
    return _COMMANDS[name](conversation, text.strip())


def _remember(conversation: CommandTarget, text: str) -> str:
    memory, words = conversation.memory, text.split()
    is_global = "--global" in (*words[:1], *words[-1:])
    if is_global:
        text = (
            text.removeprefix("--global")
            if words[0] == "--global"
            else text.removesuffix("--global")
        )
    if not text.strip():
        raise RefusedError("Say what to remember: /remember [--global] TEXT")
    if not (is_global or memory.local):
        raise RefusedError("There is no project memory here. Use /remember --global TEXT.")
    entry = memory.add(text.strip(), Scope.GLOBAL if is_global else Scope.LOCAL)
    said = f"Saved to {entry.scope} memory as {entry.id}. `glmem undo` takes it back."
    if secrets := find_secrets(text):
        said += f" It holds {secrets[0].label}: `glmem purge {entry.id}` removes it for good."
    return said


def _forget(conversation: CommandTarget, text: str) -> str:
    """Show the entry that the words or the id mean. Only `/forget yes` removes it."""
    from glmem.agent.tools.entries import as_id, unclear, with_words

    memory, shown = conversation.memory, conversation.to_forget[:]
    conversation.to_forget.clear()
    if text.casefold() in ("yes", "--yes") and shown:
        (removed,) = memory.delete(*shown)
        return (
            f"Forgot {removed.id} from {removed.scope} {removed.file}. `glmem undo` takes it back."
        )
    if text.casefold() in ("", "yes", "--yes"):
        raise RefusedError("Say what to forget: /forget TEXT shows it, and /forget yes removes it.")
    found, _ = with_words(memory, text)
    if as_id(text) and (len(text) >= _WHOLE_ID or not found):  # `cafe` and `8080` are words too.
        found = [memory.get(text)]
    if len(found) != 1:
        raise unclear(conversation.session, text, found)
    conversation.to_forget.extend(found)
    entry = found[0]
    head = f"This will be removed from {entry.place}{' (it is pinned)' if entry.pinned else ''}:"
    said = (f"  {line}" for line in mask(entry.placed_text).split("\n"))
    return "\n".join([head, *said, "Nothing was removed yet. To go ahead: /forget yes"])


def _todo(conversation: CommandTarget, text: str) -> str:
    scratchpad = conversation.memory.scratchpad
    if text:
        return f"Added the task: {excerpt(scratchpad.add(text).text, 200)}"
    tasks = [
        f"{'  ' * i.depth}- [ ] {excerpt(i.text, 200)}" for i in scratchpad.items() if not i.done
    ]
    if len(tasks) > _MOST_TASKS:
        tasks[_MOST_TASKS:] = [f"and {len(tasks) - _MOST_TASKS:,} more: see `glmem todo`."]
    return "\n".join(tasks) or "No open tasks. /todo TEXT adds one."


def _memory(conversation: CommandTarget, text: str) -> str:
    match text.casefold().split():
        case []:
            return _summary(conversation)
        case ["show"]:
            feed = conversation.feed()
            texts = [feed.text, *(update.text for update in feed.updates), conversation.status()]
            return "\n\n".join(filter(None, texts))
        case ["search", *_]:
            return _search(conversation.session, text[len("search") :].strip())
        case [("learn" | "tidy") as name, *answer] if answer in ([], ["yes"], ["--yes"]):
            return _ask_model(conversation.memory, name, is_agreed=bool(answer))
        case [("on" | "off") as state, *scopes] if scopes in ([], ["global"], ["local"]):
            for scope in map(Scope, scopes or Scope):
                conversation.env[FLAG_VARIABLES[scope]] = state
            said = f"For this conversation, from the next prompt, {conversation.status()}"
            if state == "off" and scopes != ["global"]:
                said += _hide(conversation.session.memory)
            return said
    raise RefusedError(f"/memory does not take {excerpt(text, 40)!r}. {_MEMORY_USAGE}")


def _hide(memory: Memory) -> str:
    from glmem.transcripts.exclusions import Exclusions

    if not (id := memory.actor.session):
        return ""
    Exclusions(memory.dirs).hide(f"pi {id}")
    return f"\nIt is kept out of search and `learn` until `glmem conversations unhide {id}`."


def _search(session: Session, query: str) -> str:
    from glmem.search.ranking import matching_passage

    def hit(label: str, text: str) -> str:
        return f"  {label}\n    {' '.join(matching_passage(text, query, _PASSAGE).split())}"

    if not query:
        raise RefusedError("Say what to look for: /memory search TEXT")
    results, memory = session.recall.search(query, _MOST_HITS), session.memory
    entries = [found.entry for found in results.hits]
    lines = ["In memory:" if entries else "No match in memory.", results.note]
    lines += [hit(f"{entry.id}  {entry.place}", mask(entry.text)) for entry in entries]
    if memory.local:
        messages = session.conversations.search(query, _MOST_HITS)
        lines.append("In conversations:" if messages else "No match in conversations.")
        lines += [*(hit(said.label, said.text) for said in messages), session.conversations.note]
    return "\n".join(filter(None, lines))


def _ask_model(memory: Memory, name: str, *, is_agreed: bool) -> str:
    """Say what `learn` or `tidy` would send, and start it if the person has agreed."""
    try:
        done = subprocess.run(
            background_command(memory, "describe", name),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLANNING_SECONDS,
        )
        summary, has_calls = json.loads(done.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise RefusedError(f"The run could not be planned here. Run `glmem {name}`.") from None
    if not has_calls:
        return str(summary)
    if not is_agreed:
        return f"{summary}\nNothing was sent. To go ahead: /memory {name} yes"
    start_detached(background_command(memory, "run", name))
    return (
        f"{summary}\nIt has started. Proposals arrive in `glmem inbox`, errors in `glmem activity`."
    )


def _summary(conversation: CommandTarget) -> str:
    feed = conversation.feed()
    counts = [
        counted(feed.count(scope), f"{scope} entry", f"{scope} entries")
        for scope in Scope
        if feed.injection.injects(scope)
    ]
    budget = f"{feed.injection.budget:,} tokens" if feed.injection.budget else "unlimited"
    told = f"The model is told {' and '.join(counts) or 'no entries'}; the budget is {budget}."
    return "\n".join([conversation.status(), told, _MEMORY_USAGE])


_COMMANDS = {"forget": _forget, "memory": _memory, "remember": _remember, "todo": _todo}
