"""`glmem inject` and `glmem config`."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_json
from glmem.store.errors import RefusedError

if TYPE_CHECKING:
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


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


@commands.command()
def inject(
    context: typer.Context,
    local: Annotated[
        Switch | None, typer.Option(case_sensitive=False, help="Inject the project's memory.")
    ] = None,
    shared: Annotated[
        Switch | None, typer.Option("--global", case_sensitive=False, help="Inject global memory.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show or set what is injected in this project."""
    from glmem.store.model import Scope
    from glmem.store.settings.project import FLAG_KEYS, FLAG_VARIABLES

    memory = open_memory(context)
    memory.store(Scope.LOCAL)
    wanted = {Scope.LOCAL: local, Scope.GLOBAL: shared}
    if flags := {scope: switch is Switch.ON for scope, switch in wanted.items() if switch}:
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
