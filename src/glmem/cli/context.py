"""Commands: context."""

import sys

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_json, warn
from glmem.text.display import counted, excerpt, printable

commands = typer.Typer()


@commands.command("context")
def show_context(invocation: typer.Context, as_json: JsonFlag = False) -> None:
    """Print the text that a new session gets. Its cost and what is left out go to stderr."""
    from glmem.context.snapshot import build_context

    context = build_context(open_memory(invocation))
    for problem in context.problems:
        warn(problem)
    if as_json:
        say_json(context.to_json())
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
