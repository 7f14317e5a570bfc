"""Commands: context."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, read_input, say, say_json, warn
from glmem.text.display import counted, excerpt, printable

if TYPE_CHECKING:
    from glmem.context.auto_recall import Preview
    from glmem.context.snapshot import Context
    from glmem.store.memory import Memory

commands = typer.Typer()


@commands.command("context")
def show_context(
    invocation: typer.Context,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Show what this prompt would bring; - reads stdin."),
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--file", metavar="PATH", help="Show what opening this file would bring."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the text that a new session gets. Its cost and what is left out go to stderr."""
    from glmem.context.snapshot import build_context

    memory = open_memory(invocation)
    context = build_context(memory)
    for problem in context.problems:
        warn(problem)
    if prompt == "-":
        prompt = read_input()
    recalled = (
        _preview(memory, context, prompt or "", files or [])
        if prompt is not None or files
        else None
    )
    if as_json:
        say_json(context.to_json() | (recalled.to_json() if recalled else {}))
        return
    if recalled:
        _say_recalled(context, recalled)
        return
    if context.text:
        say(context.text)
        lines = ["", context.cost_summary]
    else:
        lines = [
            "Nothing is injected outside a project. Run `glmem init`, or "
            "`glmem config set global_everywhere true`."
        ]
    if context.omitted:
        lines.append(f"Left out: {counted(len(context.omitted), 'entry', 'entries')}")
    lines += [
        f"  {entry.id}  {entry.place}  {reason.label}  {excerpt(entry.text)}"
        for entry, reason in context.omitted
    ]
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)


def _preview(memory: "Memory", context: "Context", prompt: str, files: list[str]) -> "Preview":
    from glmem.context.auto_recall import preview
    from glmem.recall.searching import Recall

    if not memory.config.auto_recall:
        warn("auto_recall is off, so an agent gets none of this. See `glmem config`.")
    with Recall(memory) as recall:
        recall.sync()
        return preview(recall, context, prompt, files)


def _say_recalled(context: "Context", preview: "Preview") -> None:
    """All that the model would get, then on stderr why each entry was recalled or missed."""
    from glmem.safety.secrets import mask

    say("\n\n".join(filter(None, [context.text, *(update.text for update in preview.updates)])))
    lines = ["", context.cost_summary]
    for title, items in (("Recalled", preview.recalled), ("Near misses", preview.near_misses)):
        lines.append(f"{title}: {len(items) or 'none'}")
        lines += [
            f"  {i.entry.id}  {i.score:.2f}  {i.why}  {excerpt(mask(i.entry.text))}" for i in items
        ]
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)
