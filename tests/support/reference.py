"""Writes the generated parts of the manual: python -m tests.support.reference"""

import re
from collections import Counter
from pathlib import Path

import typer

from glmem.cli.app import app, headings
from glmem.tui.keys import key_name
from glmem.tui.screen import key_owners

DOCS = Path(__file__).resolve().parents[2] / "docs"
_GENERATED = re.compile(
    r"(<!-- generated: python -m tests.support.reference -->\n).*(<!-- end -->)", re.DOTALL
)
_SHARED_FROM = 4
"""An option that this many commands have, with the same help, is explained once."""


def _family(command, path, parent):
    """The command and its subcommands, each as its usage line, its help and its parameters' help."""
    context = command.context_class(command, info_name=path.split()[-1], parent=parent)
    pieces = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    records = [record for p in command.params if (record := p.get_help_record(context))]
    yield (
        " ".join([path, *pieces]).replace(" [ARGS]...", ""),
        " ".join((command.help or "").split()),
        [(name, " ".join(help.replace("[required]", "").split())) for name, help in records],
    )
    for name, child in getattr(command, "commands", {}).items():
        yield from _family(child, f"{path} {name}", context)


def _bullets(records):
    return "\n".join(f"- `{name}`: {help}" for name, help in records)


def commands():
    root = typer.main.get_command(app)
    sections = {
        heading: [
            described
            for name in names
            for described in _family(root.commands[name], f"glmem {name}", None)
        ]
        for heading, names in headings().items()
    }
    uses = Counter(
        record for section in sections.values() for *_, records in section for record in records
    )
    shared = [
        (name, meaning)
        for (name, meaning), count in uses.items()
        if name.startswith("-") and count >= _SHARED_FROM
    ]
    *_, before_any = next(_family(root, "glmem", None))
    blocks = ["## Options", "Before any command:", _bullets(before_any)]
    blocks += ["Wherever a command below shows them:", _bullets(shared)]
    for heading, section in sections.items():
        blocks.append(f"## {heading}")
        for usage, help, records in section:
            flags = [
                f" [{name.split(', ')[-1]}]"
                for name, meaning in records
                if (name, meaning) in shared
            ]
            own = [record for record in records if record not in shared]
            blocks += [f"### `{usage}{''.join(flags)}`", help, _bullets(own)]
    return "\n\n".join(filter(None, blocks)) + "\n\n"


def keys():
    lines = []
    for title, owners in key_owners().items():
        lines += [f"### {title}", "", "| Keys | Id | Does |", "|---|---|---|"]
        for binding in (binding for owner in owners for binding in owner.BINDINGS):
            names = " ".join(
                f"`{key_name(binding.with_key(key))}`" for key in binding.key.split(",")
            )
            lines.append(f"| {names} | `{binding.id}` | {binding.tooltip} |")
        lines.append("")
    return "\n".join(lines) + "\n"


PAGES = {"commands.md": commands, "ui.md": keys}


def current(page):
    """The page as the code would have it."""
    text, count = _GENERATED.subn(
        lambda m: m[1] + "\n" + PAGES[page]() + m[2], (DOCS / page).read_text("utf-8")
    )
    assert count == 1, f"{page} has lost its generated part"
    return text


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current(page), "utf-8")
