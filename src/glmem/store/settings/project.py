"""A project's `pi_gl_settings.json`: the two injection flags and the budget."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from glmem.store.errors import RefusedError
from glmem.store.format import jsonc
from glmem.store.format.document import Document
from glmem.store.model import Scope

DEFAULT = b'{"injectLocal":true,"injectGlobal":true}\n'
FLAG_KEYS = {Scope.LOCAL: "injectLocal", Scope.GLOBAL: "injectGlobal"}
FLAG_VARIABLES = {Scope.LOCAL: "GLMEM_INJECT_LOCAL", Scope.GLOBAL: "GLMEM_INJECT_GLOBAL"}
BUDGET = "budget"
_KEYS = {key.casefold(): key for key in (*FLAG_KEYS.values(), BUDGET)}
_SWITCH = dict.fromkeys(("true", "on", "yes", "1"), True) | dict.fromkeys(
    ("false", "off", "no", "0"), False
)


@dataclass(frozen=True)
class Settings:
    inject_local: bool = True
    inject_global: bool = True
    budget: int | None = None
    """None if the project leaves it to the user's setting."""
    problem: str = ""
    """Why the file cannot be understood, with its path and line. Both flags are then off."""
    overridden: frozenset[Scope] = frozenset()
    """The flags that an environment variable has set for this process."""

    def injects(self, scope: Scope) -> bool:
        return self.inject_local if scope is Scope.LOCAL else self.inject_global

    def to_json(self) -> dict[str, bool]:
        return {key: self.injects(scope) for scope, key in FLAG_KEYS.items()}


def switch(value: object) -> bool | None:
    """On or off, however it is spelled; None if it is neither."""
    return _SWITCH.get(str(value).strip().casefold())


def whole_number(value: object) -> int | None:
    digits = str(value).strip().removesuffix(".0")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 12 else None


def values(data: bytes) -> dict[str, int]:
    """The keys that glmem knows, as the file sets them. Raises JsonError."""
    found: dict[str, int] = {}
    for member in jsonc.members(data):
        key = _KEYS.get(member.key.casefold())
        if key is None or (key == BUDGET and member.value is None):
            continue
        value = whole_number(member.value) if key == BUDGET else switch(member.value)
        if value is None:
            wanted = "a whole number, 0 or more" if key == BUDGET else "true or false"
            raise jsonc.JsonError(data, member.start, f"{key} must be {wanted}")
        found[key] = value
    return found


def read(document: Document, path: Path) -> Settings:
    if not document.exists:
        return Settings()
    problem = document.problem
    if document.readable:
        try:
            found = values(document.data)
        except jsonc.JsonError as error:
            problem = f"{path}, line {error.line}: {error}."
        else:
            local, shared = (bool(found.get(key, True)) for key in FLAG_KEYS.values())
            return Settings(local, shared, found.get(BUDGET))
    return Settings(False, False, problem=f"{problem} Nothing is injected until it is fixed.")


def with_overrides(settings: Settings, env: Mapping[str, str] = os.environ) -> Settings:
    """Apply `GLMEM_INJECT_*`. A value that cannot be understood turns its flag off."""
    for scope, variable in FLAG_VARIABLES.items():
        if not (word := env.get(variable, "").strip()):
            continue
        on = switch(word)
        problem = "" if on is not None else f"{variable} must be on or off, not {word!r:.20}."
        settings = replace(
            settings,
            inject_local=bool(on) if scope is Scope.LOCAL else settings.inject_local,
            inject_global=bool(on) if scope is Scope.GLOBAL else settings.inject_global,
            problem=settings.problem or problem,
            overridden=settings.overridden | {scope},
        )
    return settings


def updated(data: bytes, changes: Mapping[str, int | None], path: Path) -> bytes:
    """Set keys, or remove them with None, leaving comments, layout and unknown keys alone."""
    data = data if data.strip() else DEFAULT
    try:
        for key, value in changes.items():
            data = jsonc.set_member(data, key, value)
    except jsonc.JsonError as error:
        raise RefusedError(f"{path}, line {error.line}: {error}. Fix or delete the file.") from None
    return data
