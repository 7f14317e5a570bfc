"""Writes the generated parts of the manual: python -m tests.support.reference"""

import re
from pathlib import Path

import typer

from glmem.cli.app import app
from glmem.tui.keys import key_name
from glmem.tui.screen import key_owners

DOCS = Path(__file__).resolve().parents[2] / "docs"
_GENERATED = re.compile(
    r"(<!-- generated: python -m tests.support.reference -->\n).*(<!-- end -->)", re.DOTALL
)


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def commands(command=None, path="glmem", parent=None):
    command = command or typer.main.get_command(app)
    context = command.context_class(command, info_name=path.split()[-1], parent=parent)
    usage = " ".join(
        [path, *(piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]")]
    )
    records = [record for p in command.params if (record := p.get_help_record(context))]
    lines = [f"## {path}", "", f"`{usage}`", "", (command.help or "").strip(), ""]
    if records:
        lines += ["| Argument | Meaning |", "|---|---|"]
        lines += [
            f"| `{_cell(name)}` | {_cell(help.replace('[required]', ''))} |"
            for name, help in records
        ] + [""]
    children = getattr(command, "commands", {})
    return (
        "\n".join(lines)
        + "\n"
        + "".join(commands(child, f"{path} {name}", context) for name, child in children.items())
    )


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
