"""`glmem inbox`, and `learn` and `tidy`, which fill it."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import (
    UNDO_HINT,
    JsonFlag,
    YesFlag,
    exit_on_signals,
    in_editor,
    open_memory,
    require_consent,
    say,
    say_json,
    warn,
)
from glmem.cli.terminal import complain
from glmem.store.errors import NotFoundError
from glmem.text.display import counted

if TYPE_CHECKING:
    from collections.abc import Sequence

    from glmem.inbox.runs import Plan
    from glmem.store.memory import Memory
    from glmem.store.proposals import Waiting

commands = typer.Typer()
inbox = typer.Typer()
commands.add_typer(inbox, name="inbox")

Ids = Annotated[list[str] | None, typer.Argument(metavar="ID", help="Ids, or their starts.")]
AllFlag = Annotated[bool, typer.Option("--all", help="All that wait.")]
ActionOption = Annotated[
    str | None,
    typer.Option(
        "--action", metavar="ACTION", help="Only add, replace, merge, archive, delete or cues."
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the prompts, and send nothing.")]
MaxCalls = Annotated[int, typer.Option(min=1, metavar="N", help="The most calls in this run.")]
Timeout = Annotated[
    int, typer.Option(min=1, metavar="SECONDS", help="The longest a call may take.")
]


@inbox.callback(invoke_without_command=True)
def list_proposals(
    context: typer.Context, action: ActionOption = None, as_json: JsonFlag = False
) -> None:
    """List, accept or reject proposals. Each shows its change and its evidence."""
    if context.invoked_subcommand:
        return
    from glmem.inbox.accept import evidence, headline, lines_of

    found = _waiting(open_memory(context), action)
    if as_json:
        say_json([waiting.to_json() for waiting in found])
        return
    for waiting in found:
        say(f"{waiting.proposal.id}  {headline(waiting)}")
        why = f"Why: {waiting.proposal.reason}"
        for line in (*lines_of(waiting), why, *evidence(waiting)):
            say("    " + line.replace("\n", "\n    "))
        say()
    if found:
        say(
            f"{counted(len(found), 'proposal')}: `glmem inbox accept ID` or `glmem inbox reject ID`."
        )
    else:
        say("No proposal waits. `glmem learn` and `glmem tidy` make some.")


@inbox.command()
def accept(
    context: typer.Context,
    ids: Ids = None,
    everything: AllFlag = False,
    action: ActionOption = None,
    edit: Annotated[
        bool, typer.Option("--edit", help="Change its text first, in the editor.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Make the proposed changes. They are one step, which `glmem undo` takes back."""
    from glmem.inbox.accept import accept, editable_text, edited_proposal

    memory = open_memory(context, observe=True)
    chosen = _chosen(memory, ids, everything, action)
    if edit and len(chosen) != 1:
        raise typer.BadParameter("--edit takes one proposal.")
    if edit:
        with in_editor(f"{editable_text(chosen[0].proposal)}\n".encode()) as edited:
            proposal = edited_proposal(chosen[0].proposal, edited.decode(errors="replace"))
            accepted = accept(memory, [proposal])
    else:
        accepted = accept(memory, [waiting.proposal for waiting in chosen])
    if left := len(chosen) - len(accepted):
        warn(f"{counted(left, 'proposal')} withdrawn: an earlier one changed the same entries.")
    if as_json:
        say_json([proposal.id for proposal in accepted])
    else:
        say(f"Accepted {counted(len(accepted), 'proposal')}. {UNDO_HINT}")


@inbox.command()
def reject(
    context: typer.Context,
    ids: Ids = None,
    everything: AllFlag = False,
    action: ActionOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn proposals down. They are not made again."""
    from glmem.store.proposals import Proposals

    memory = open_memory(context)
    chosen = [waiting.proposal for waiting in _chosen(memory, ids, everything, action)]
    Proposals(memory).reject(chosen)
    if as_json:
        say_json([proposal.id for proposal in chosen])
    else:
        say(f"Rejected {counted(len(chosen), 'proposal')}.")


def _waiting(memory: Memory, action: str | None) -> list[Waiting]:
    from glmem.store.proposals import Action, Proposals

    if action not in (None, *Action):
        raise typer.BadParameter(f"--action takes one of {', '.join(Action)}.")
    return [w for w in Proposals(memory).waiting() if action in (None, w.proposal.action)]


def _chosen(
    memory: Memory, ids: Sequence[str] | None, everything: bool, action: str | None
) -> list[Waiting]:
    from glmem.store.memory import by_prefix

    if bool(ids) == (everything or action is not None):
        raise typer.BadParameter("give ids, or else --all or --action.")
    found = _waiting(memory, action)
    if ids:
        by_id = {waiting.proposal.id: waiting for waiting in found}
        advice = "It was decided, or withdrawn because its entries changed. See `glmem inbox`."
        named = (by_prefix(by_id, id, "proposal", advice) for id in ids)
        return list({waiting.proposal.id: waiting for waiting in named}.values())
    if not found:
        raise NotFoundError("No such proposal waits.")
    return found


@commands.command()
def learn(
    context: typer.Context,
    yes: YesFlag = False,
    dry_run: DryRun = False,
    max_calls: MaxCalls = 10,
    timeout: Timeout = 300,
    as_json: JsonFlag = False,
) -> None:
    """Have your model propose entries from unread conversations."""
    from glmem.inbox.learn import plan_learning

    memory = open_memory(context, observe=True)
    plan = plan_learning(memory, max_calls)
    _show(plan, as_json) if dry_run else _carry_out(memory, plan, yes, timeout, as_json)


@commands.command()
def tidy(
    context: typer.Context,
    yes: YesFlag = False,
    dry_run: DryRun = False,
    max_calls: MaxCalls = 10,
    timeout: Timeout = 300,
    as_json: JsonFlag = False,
) -> None:
    """Have your model propose merges, corrections, archiving and cues."""
    from glmem.inbox.tidy import plan_tidying

    memory = open_memory(context, observe=True)
    plan = plan_tidying(memory, max_calls)
    _show(plan, as_json) if dry_run else _carry_out(memory, plan, yes, timeout, as_json)


def _show(plan: Plan, as_json: bool) -> None:
    """Standard output gets the prompts and nothing else."""
    prompts = [call.prompt for call in plan.calls]
    if as_json:
        say_json({"summary": plan.summary, "tokens": plan.tokens, "prompts": prompts})
        return
    for number, prompt in enumerate(prompts, 1):
        print(f"--- Call {number} of {len(prompts)} ---", file=sys.stderr, flush=True)
        print(prompt, end="", flush=True)
    complain(f"{plan.summary} Nothing was sent.")


def _carry_out(memory: Memory, plan: Plan, yes: bool, timeout: int, as_json: bool) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from glmem.inbox.runs import RunOutcome, run

    outcome = RunOutcome(is_complete=True)
    if plan.calls:
        plan.command.arguments()  # Before asking: there may be no such program.
        if yes:
            complain(plan.summary)
        else:
            require_consent("Send it?", "Nothing was sent.", shown=[plan.summary])
        exit_on_signals()
        columns = (plan.name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        console = Console(stderr=True)
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task("", total=len(plan.calls))
            outcome = run(memory, plan, timeout=timeout, advance=lambda _: bar.advance(task))
    for error in outcome.errors:
        complain(error)
    if as_json:
        say_json(vars(outcome))
    elif plan.calls:
        say(outcome.summary + (" See `glmem inbox`." if outcome.proposed else ""))
    else:
        say(plan.summary)
    if outcome.errors:
        raise typer.Exit(1)
