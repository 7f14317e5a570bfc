"""`glmem review` and `prune`."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli import console
from glmem.cli.console import (
    UNDO_HINT,
    JsonFlag,
    YesFlag,
    confirm,
    in_editor,
    open_memory,
    require_consent,
    say,
    say_entry,
    say_json,
)
from glmem.cli.search import RevealFlag
from glmem.cli.selection import preview
from glmem.safety.secrets import mask, masked_throughout
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format.names import daily_name
from glmem.text.display import counted, excerpt, local_time

if TYPE_CHECKING:
    from glmem.review.choices import SessionSummary
    from glmem.review.finding import Finding
    from glmem.store.memory import Memory


commands = typer.Typer()

_SHOWN = 5
_LONGEST_SHOWN = 600


@commands.command()
def review(
    context: typer.Context,
    as_json: JsonFlag = False,
    dismissed: Annotated[
        bool, typer.Option("--dismissed", help="Include findings that were dismissed.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with status 1 if there are findings.")
    ] = False,
    dismiss: Annotated[
        list[str] | None, typer.Option(metavar="FINDING", help="Dismiss this finding for good.")
    ] = None,
    undismiss: Annotated[
        str | None, typer.Option(metavar="FINDING", help="Bring back a dismissed finding, or all.")
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Keep this entry, and remove the others of its finding.",
            autocompletion=console.ids,
        ),
    ] = None,
    merge: Annotated[
        str | None,
        typer.Option(metavar="FINDING", help="Make one entry of its entries, in the editor."),
    ] = None,
    reveal: RevealFlag = False,
    yes: YesFlag = False,
) -> None:
    """List or settle secrets, conflicts, repeats and other problems. The worst come first."""
    from glmem.context.snapshot import build_context
    from glmem.review import queue

    settles = sum(option is not None for option in (dismiss or None, undismiss, keep, merge))
    if settles > 1 or (settles and (as_json or check)):
        raise typer.BadParameter("settle one way at a time, without --json or --check.")
    gc.disable()  # The command makes millions of objects, hardly any in a cycle, and then ends.
    memory = open_memory(context, observe=True)
    documents = list(memory.documents())
    budget = build_context(memory, documents).review_budget()
    findings = queue.review(memory, budget, documents, dismissed=dismissed or undismiss is not None)
    if dismiss:
        _dismiss(memory, findings, dismiss)
    elif undismiss is not None:
        _undismiss(memory, findings, undismiss)
    elif keep is not None:
        _keep(memory, findings, keep)
    elif merge is not None:
        _merge(memory, findings, merge, yes)
    elif as_json:
        found = [finding.to_json() | {"id": _id_of(finding)} for finding in findings]
        say_json(found if reveal else masked_throughout(found))
    elif findings:
        for finding in findings:
            _say_finding(finding, _id_of(finding), str if reveal else _masked)
        how = "in the Review tab of `glmem`, or as `glmem review --help` says"
        say(f"{counted(len(findings), 'finding')}, to be settled {how}.")
    else:
        say("Nothing needs review.")
    if check and findings:
        raise typer.Exit(1)


def _masked(text: str) -> str:
    """The start of a text, with so much to spare that a credential in what is shown is whole."""
    return mask(text[:20_000])


def _say_finding(finding: Finding, id: str, shown: Callable[[str], str]) -> None:
    saves = f" Saves {counted(finding.tokens, 'token')}." if finding.tokens else ""
    say(f"{finding.kind}: {finding.reason}{saves} [{id}]")
    for entry in finding.entries[:_SHOWN]:
        text = shown(entry.text)
        say_entry(entry, text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…")
    for task in finding.tasks[:_SHOWN]:
        say(f"    - [{'x' if task.done else ' '}] {excerpt(shown(task.text), 100)}")
    if (more := len(finding.entries) + len(finding.tasks) - _SHOWN) > 0:
        say(f"… and {more:,} more")
    say()


@commands.command()
def prune(
    context: typer.Context,
    duplicates: Annotated[
        bool, typer.Option("--duplicates", help="All but one copy of each exact duplicate.")
    ] = False,
    logs_before: Annotated[
        str | None, typer.Option(metavar="DATE", help="Daily logs before this day, YYYY-MM-DD.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="TAG", help="All that the session with this tag wrote.")
    ] = None,
    yes: YesFlag = False,
) -> None:
    """Remove many entries as one step, after a preview. Pinned entries stay."""
    from glmem.query.language import Facts
    from glmem.review import choices

    if duplicates + (logs_before is not None) + (session is not None) != 1:
        raise typer.BadParameter("give one of --duplicates, --logs-before and --session.")
    memory = open_memory(context, observe=True)
    entries = memory.entries()
    if logs_before is not None:
        daily_name(logs_before)  # Refuses what is not a date.
        pruning = choices.logs_before(entries, date.fromisoformat(logs_before))
    elif session is not None:
        origins, reworded = memory.history.origins(entries), Facts.of(memory).edited
        tag = _known(choices.sessions(entries, origins), session)
        theirs = [entry for entry in entries if entry.by_person or entry.id not in reworded]
        pruning = choices.written_by(theirs, tag, origins)
    else:
        pruning = choices.exact_duplicates(
            entries, memory.local, global_injected=memory.settings().inject_global
        )
    if not pruning.entries:
        say(f"Nothing to remove: {pruning.summary}")
        return
    say("\n".join([*preview(pruning.entries), pruning.summary]))
    if not confirm("Remove them?", yes):
        raise RefusedError("Nothing was removed. Answer y, or pass --yes.")
    removed = pruning.apply(memory)
    say(f"Removed {counted(len(removed), 'entry', 'entries')}. {UNDO_HINT}")


def _known(sessions: Sequence[SessionSummary], tag: str) -> str:
    if any(session.tag == tag for session in sessions):
        return tag
    called = [session for session in sessions if tag in (session.name, session.name.split()[-1])]
    if len(called) == 1:
        return called[0].tag
    sharing = called or [session for session in sessions if session.tag.startswith(tag)]
    named = ", ".join(f"{s.tag} ({local_time(s.last)})" for s in (sharing or sessions)[:10])
    if len(sharing) > 1:
        raise RefusedError(f"Several sessions begin with {tag!r:.40}. Name one: {named}.")
    advice = f"The latest are {named}." if sessions else "No entry has a stamp."
    raise NotFoundError(f"No entry has the session tag {tag!r:.40}. {advice}")


# Settling findings.


def _id_of(finding: Finding) -> str:
    """Shorter than an entry's id, so that the two are not confused."""
    return finding.key.rpartition(":")[2][:8]


def _named(findings: Sequence[Finding], id: str) -> Finding:
    from glmem.store.memory import by_prefix

    by_id = {_id_of(finding): finding for finding in findings}
    return by_prefix(by_id, id, "finding", "`glmem review` shows it in [ ].")


def _dismiss(memory: Memory, findings: Sequence[Finding], ids: Sequence[str]) -> None:
    from glmem.review import choices

    for finding in [_named(findings, id) for id in ids]:
        choices.dismiss(memory, finding)
        say(f"Dismissed. `glmem review --undismiss {_id_of(finding)}` brings it back.")


def _undismiss(memory: Memory, findings: Sequence[Finding], id: str) -> None:
    from glmem.review import choices

    if id == "all":
        memory.dismissals.remove()
        say("No finding is dismissed any more.")
    else:
        choices.undismiss(memory, _named(findings, id))
        say("The finding is back in `glmem review`.")


def _keep(memory: Memory, findings: Sequence[Finding], id: str) -> None:
    from glmem.review import choices
    from glmem.review.finding import Choice

    entry = memory.get(id)
    found = [
        finding
        for finding in findings
        if Choice.KEEP in finding.choices and any(own.id == entry.id for own in finding.entries)
    ]
    if not found:
        raise NotFoundError(f"No finding offers a choice between {entry.id} and other entries.")
    if len(found) > 1:
        raise RefusedError(
            f"{entry.id} is in several findings: {', '.join(map(_id_of, found))}. "
            "Remove the entries that you mean with `glmem rm`."
        )
    removed = choices.keep(memory, found[0], entry)
    for other in removed:
        say_entry(other)
    say(f"Kept {entry.id} and removed {counted(len(removed), 'other')}. {UNDO_HINT}")


def _merge(memory: Memory, findings: Sequence[Finding], id: str, yes: bool) -> None:
    from glmem.review import choices
    from glmem.review.finding import Choice
    from glmem.store.audience import team_has

    finding = _named(findings, id)
    if Choice.MERGE not in finding.choices:
        raise RefusedError("This finding has nothing to merge.")
    is_shared = team_has(memory.local, choices.merged_into(finding, memory.local))
    if is_shared and (warning := choices.merge_exposure(memory, finding)) and not yes:
        require_consent(f"{warning} Merge?", "Nothing was merged.")
    with in_editor(choices.merge_draft(finding).encode() + b"\n") as edited:
        merged = choices.merge(memory, finding, edited.decode(errors="replace"), expose=True)
    say(f"Merged {len(finding.entries):,} entries into {merged.id}. {UNDO_HINT}")
