"""The commands for settings, here and in other projects: inject, config and projects."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glmem.cli.console import UNDO_HINT, JsonFlag, YesFlag, confirm, open_memory, say, say_json
from glmem.cli.terminal import complain
from glmem.safety.secrets import mask
from glmem.store.disk.locations import shorten_home
from glmem.store.errors import RefusedError
from glmem.store.model import Scope, iso_time
from glmem.text.display import age, compact, counted, excerpt

if TYPE_CHECKING:
    from glmem.projects.overview import Project, Summary
    from glmem.projects.promotion import Repeat
    from glmem.store.memory import Memory


commands = typer.Typer()
config = typer.Typer(help="List, read and write settings.")
commands.add_typer(config, name="config")

_PROJECT_KEYS = ("injectLocal", "injectGlobal", "budget")


def _setting_names(incomplete: str) -> list[str]:
    from glmem.store.settings.user import OPTIONS

    return [
        name for name in dict.fromkeys([*OPTIONS, *_PROJECT_KEYS]) if name.startswith(incomplete)
    ]


Key = Annotated[
    str, typer.Argument(help="A name from `glmem config list`.", autocompletion=_setting_names)
]
ProjectFlag = Annotated[
    bool,
    typer.Option("--project", help="This project's pi_gl_settings.json, not your config.toml."),
]


class OnOff(StrEnum):
    ON = "on"
    OFF = "off"


@commands.command()
def inject(
    context: typer.Context,
    local: Annotated[
        OnOff | None,
        typer.Option(case_sensitive=False, help="Whether agents get the project's memory."),
    ] = None,
    shared: Annotated[
        OnOff | None,
        typer.Option("--global", case_sensitive=False, help="Whether agents get global memory."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show or set this project's two injection flags."""
    from glmem.store.settings.project import FLAG_KEYS, FLAG_VARIABLES

    memory = open_memory(context)
    memory.store(Scope.LOCAL)
    wanted = {Scope.LOCAL: local, Scope.GLOBAL: shared}
    if flags := {scope: switch is OnOff.ON for scope, switch in wanted.items() if switch}:
        memory.set_injection(flags)
    settings = memory.settings()
    if settings.problem:
        memory.warn(settings.problem)
    if as_json:
        say_json(settings.to_json())
        return
    for scope, key in FLAG_KEYS.items():
        source = f" (set by {FLAG_VARIABLES[scope]})" if scope in settings.overridden else ""
        say(f"{key:<13}{'on' if settings.injects(scope) else 'off'}{source}")


def _values(memory: Memory, project: bool) -> dict[str, object]:
    """The user's settings; or the project's, with the budget that applies there."""
    from glmem.store.settings.user import KEYS_TABLE, OPTIONS

    user = memory.config
    if not project:
        keys = {f"{KEYS_TABLE}.{id}": key for id, key in user.keys.items()}
        return {name: getattr(user, name) for name in OPTIONS} | keys
    memory.store("local")
    settings = memory.settings(env={})
    if settings.problem:
        memory.warn(settings.problem)
    return {
        **settings.to_json(),
        "budget": user.budget if settings.budget is None else settings.budget,
    }


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _project_key(key: str, project: bool) -> str | None:
    """The flags exist only per project, so they need no --project."""
    found = next((known for known in _PROJECT_KEYS if known.casefold() == key.casefold()), None)
    if project and not found:
        raise RefusedError(
            f"A project can set only {', '.join(_PROJECT_KEYS)}. Leave out --project for {key}."
        )
    return found if project or found != "budget" else None


@config.command("list")
def list_settings(
    context: typer.Context, project: ProjectFlag = False, as_json: JsonFlag = False
) -> None:
    """Show every setting with its value."""
    from glmem.store.settings.user import OPTIONS

    memory = open_memory(context)
    values = _values(memory, project)
    if as_json:
        say_json(values)
        return
    for key, value in values.items():
        line = f"{key} = {_shown(value)}"
        say(f"{line:<44}# {OPTIONS[key].help}" if key in OPTIONS else line)
    if not project and (budget := memory.settings().budget) is not None:
        say(f"# This project sets its own budget: {budget}.")


@config.command()
def get(
    context: typer.Context, key: Key, project: ProjectFlag = False, as_json: JsonFlag = False
) -> None:
    """Print one setting's value."""
    from glmem.store.settings.user import option

    if not (project_key := _project_key(key, project)):
        option(key)
    value = _values(open_memory(context), bool(project_key)).get(project_key or key, "")
    if as_json:
        say_json(value)
    else:
        say(_shown(value))


@config.command("set")
def set_setting(
    context: typer.Context,
    key: Key,
    value: Annotated[str, typer.Argument(help="The new value, or `default`.")],
    project: ProjectFlag = False,
) -> None:
    """Change one setting. The file's comments and other keys stay."""
    from glmem.store.settings.project import switch, whole_number
    from glmem.store.settings.user import DEFAULT, parse_value, set_option

    memory = open_memory(context)
    if not (project_key := _project_key(key, project)):
        set_option(memory.dirs, key, value)
    elif project_key == "budget":
        number = None if value == DEFAULT else whole_number(parse_value(project_key, value))
        memory.set_project_settings({project_key: number})
    elif (on := value == DEFAULT or switch(value)) is not None:
        memory.set_project_settings({project_key: on})
    else:
        raise RefusedError(f"{project_key} must be true or false, not {value!r:.40}.")
    key = project_key or key
    say(f"{key} = {_shown(_values(memory, bool(project_key)).get(key, value))}")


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
    """List all projects with their entries, tokens, findings and flags."""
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
        say_json([r.to_json() | {"text": mask(r.text)} for r in repeated(memory, found)])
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


def _as_json(project: Project, summary: Summary) -> dict[str, Any]:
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
        say(f"{repeat.id}  {excerpt(mask(repeat.text), 88)}")
        say(f"          in {', '.join(project.name for project in repeat.projects)}")
    if repeats:
        say("\n`glmem projects --promote ID` moves one to global memory.")
    else:
        say("No statement is repeated in several projects.")


def _promote(memory: Memory, repeats: list[Repeat], ids: list[str], yes: bool) -> None:
    from glmem.projects.promotion import Copy, can_do_without, promote
    from glmem.store.memory import by_prefix

    by_id = {repeat.id: repeat for repeat in repeats}
    named = (by_prefix(by_id, id, "statement", "See --repeats.") for id in ids)
    chosen = list({repeat.id: repeat for repeat in named}.values())
    for repeat in chosen:
        say(f"Global memory gains: {mask(repeat.text)}")
        for project, entry in repeat.copies:
            how = "in place of" if can_do_without(Copy(project, entry)) else "beside"
            say(f"    {how} {project.name}'s: {mask(entry.text)}")
    if not confirm("Promote?", yes):
        say("Nothing was changed.")
        return
    done = promote(memory, chosen)
    say(f"Promoted, removing {counted(done.removed, 'copy', 'copies')}. {UNDO_HINT}")
    for path in dict.fromkeys(copy.project.path for copy in done.kept):
        say(f"{path} keeps its copy: it is shared, not told global memory, or cannot be changed.")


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
