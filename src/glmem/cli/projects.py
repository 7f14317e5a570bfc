"""`glmem projects`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glmem.cli.console import UNDO_HINT, JsonFlag, YesFlag, confirm, open_memory, say, say_json
from glmem.cli.terminal import complain
from glmem.text.display import age, compact, counted, excerpt

if TYPE_CHECKING:
    from glmem.projects.overview import Project, Summary
    from glmem.projects.promotion import Repeat
    from glmem.store.memory import Memory

commands = typer.Typer()


@commands.command()
def projects(
    context: typer.Context,
    as_json: JsonFlag = False,
    scan: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="First add every project under DIR.")
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget-vanished", help="First drop the projects that are gone.")
    ] = False,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="List the statements that several projects repeat.")
    ] = False,
    promote: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Move one of those statements to global memory."),
    ] = None,
    only: Annotated[
        Path | None,
        typer.Option("--global-only", metavar="DIR", help="Leave injectGlobal on in DIR only."),
    ] = None,
    yes: YesFlag = False,
) -> None:
    """List every known project, with its entries, tokens, findings and flags."""
    from glmem.projects import overview as known
    from glmem.projects.promotion import repeated

    if sum(map(bool, (repeats, promote, only))) > 1 or (as_json and (promote or only)):
        raise typer.BadParameter("Use --promote and --global-only one at a time, without --json.")
    memory = open_memory(context)
    for folder in scan or ():
        known.scan(memory, folder)
    known.discover(memory)
    if forget:
        known.forget(memory, [project for project in known.projects(memory) if project.vanished])
    found = known.projects(memory)
    if only:
        _global_only(memory, only)
    elif promote:
        _promote(memory, repeated(memory, found), promote, yes)
    elif repeats and as_json:
        say_json([r.to_json() | {"text": _masked(r.text)} for r in repeated(memory, found)])
    elif repeats:
        _show_repeats(repeated(memory, found))
    elif as_json:
        say_json([_as_json(project, known.summarise(memory, project)) for project in found])
    elif not found:
        say("No projects are known yet. Run `glmem init` in one, or `glmem projects --scan DIR`.")
    else:
        say(_row(" ", "entries", "tokens", "findings", "global", "local", "used", "project"))
        for project in found:
            say(_line(project, known.summarise(memory, project)))
        if count := len(repeated(memory, found)):
            say(f"\nSeveral projects repeat {counted(count, 'statement')}: see --repeats.")


def _masked(text: str) -> str:
    from glmem.safety.secrets import mask

    return mask(text)


def _as_json(project: Project, summary: Summary) -> dict[str, Any]:
    from glmem.store.model import iso_time

    return {
        "path": str(project.path),
        "name": project.name,
        "entries": summary.entries,
        "tokens": summary.tokens,
        "findings": summary.findings,
        "lastActivity": project.last_activity and iso_time(project.last_activity.timestamp()),
        **project.settings.to_json(),
        "vanished": project.vanished,
        "current": project.current,
    }


def _row(*cells: str) -> str:
    return "{} {:>7} {:>6} {:>8}  {:<6} {:<5} {:>6}  {}".format(*cells)


def _line(project: Project, summary: Summary) -> str:
    from glmem.store.disk.locations import shorten_home

    flags = (project.settings.inject_global, project.settings.inject_local)
    cells = [f"{summary.entries:,}", compact(summary.tokens), str(summary.findings)]
    cells += ["on" if flag else "off" for flag in flags]
    note = " (settings broken)" if project.settings.problem else ""
    if project.vanished:
        cells, note = ["-"] * len(cells), " (vanished)"
    place = shorten_home(project.path) + note
    return _row("*" if project.current else " ", *cells, age(project.last_activity), place)


def _show_repeats(repeats: list[Repeat]) -> None:
    for repeat in repeats:
        say(f"{repeat.id}  {excerpt(_masked(repeat.text), 88)}")
        say(f"          in {', '.join(project.name for project in repeat.projects)}")
    if repeats:
        say("\n`glmem projects --promote ID` moves one to global memory.")
    else:
        say("No statement is repeated in several projects.")


def _promote(memory: Memory, repeats: list[Repeat], ids: list[str], yes: bool) -> None:
    from glmem.projects.promotion import promote
    from glmem.store.lookup import by_prefix

    by_id = {repeat.id: repeat for repeat in repeats}
    named = (by_prefix(by_id, id, "statement", "See --repeats.") for id in ids)
    chosen = list({repeat.id: repeat for repeat in named}.values())
    for repeat in chosen:
        say(f"Global memory gains: {_masked(repeat.text)}")
        for project, entry in repeat.copies:
            say(f"    in place of {project.name}'s: {_masked(entry.text)}")
    if not confirm("Promote?", yes):
        say("Nothing was changed.")
        return
    done = promote(memory, chosen)
    say(f"Promoted, removing {counted(done.removed, 'copy', 'copies')}. {UNDO_HINT}")
    for path in dict.fromkeys(copy.project.path for copy in done.kept):
        say(f"{path} keeps its copy: it is not told global memory, or cannot be changed.")


def _global_only(memory: Memory, folder: Path) -> None:
    from glmem.projects import overview as known

    chosen = known.project_at(memory, folder)
    done = known.global_only_in(memory, chosen)
    changed = counted(len(done.changed), "project")
    undo = f" {UNDO_HINT}" if done.changed else ""
    say(f"injectGlobal is on in {chosen.path}; changed {changed}.{undo}")
    for project, why in done.failed:
        complain(f"{project.path} was not changed: {why}")
    if done.failed:
        raise typer.Exit(1)
