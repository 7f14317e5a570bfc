"""Which extensions pi would load, worked out from its files as pi does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from glmem.agent.pi.configuration import agent_folder, listed
from glmem.store.disk.foreign_files import json_object, read_text
from glmem.store.disk.ignore_patterns import excluded, glob_matches

_IGNORE_FILES = (".gitignore", ".ignore", ".fdignore")


def why_not_loaded(folder: Path, extension: Path) -> tuple[str, str] | None:
    """For a file in `folder/extensions`: why pi passes it over, and what to do about that."""
    settings, name = folder / "settings.json", extension.name
    rules = [rule for rule in listed(folder, "extensions") if isinstance(rule, str)]
    spellings = (name, f"extensions/{name}", extension.as_posix())

    def naming(sign: str) -> list[str]:
        paths = ((rule, _plain(rule[1:])) for rule in rules if rule.startswith(sign))
        if sign != "!":
            return [rule for rule, path in paths if path.removeprefix("./") in spellings[1:]]
        return [rule for rule, path in paths if any(glob_matches(path, s) for s in spellings)]

    if against := naming("-") or (not naming("+") and naming("!")):
        return (
            f'is disabled in pi\'s settings, by "{against[0]}" in {settings}',
            'Enable it with `pi config`, or remove that item from "extensions".',
        )
    if any(folder / _plain(rule) == extension for rule in rules):
        return None
    by_hand = f'add "extensions/{name}" to "extensions" in {settings}.'
    for index in (extension.with_name(index) for index in ("index.ts", "index.js")):
        if index != extension and read_text(index):
            return (
                f"is passed over, since pi loads only {index} there",
                f"Rename that, or {by_hand}",
            )
    for ignore in map(extension.with_name, _IGNORE_FILES):
        if excluded([(0, read_text(ignore))], (name,), is_folder=False):
            return f"is passed over, since {ignore} matches it", f"Change that file, or {by_hand}"
    return None


def packages(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each package in these settings whose extensions are on: its source, and where its code is."""
    for item in listed(folder, "packages"):
        source = item.get("source") if isinstance(item, dict) else item
        is_off = isinstance(item, dict) and item.get("extensions") == []
        if isinstance(source, str) and not is_off:
            yield source, _package_folder(folder, source)


def is_glmem(package: Path) -> bool:
    return json_object(package / "package.json").get("name") == "glmem"


def own_package() -> Path | None:
    found = (code for folder in (Path(".pi"), agent_folder()) for _, code in packages(folder))
    return next((Path(os.path.abspath(code)) for code in found if is_glmem(code)), None)


def _package_folder(folder: Path, source: str) -> Path:
    if npm := re.match(r"npm:(@?[^@]+)", source):
        return folder / "npm" / "node_modules" / npm[1]
    if git := re.match(r"(?:git:(?!//)(?:\w+://)?|\w+://)(?:git@)?([^@#]+)", source):
        return folder / "git" / git[1].replace(":", "/").removesuffix(".git")
    return folder / os.path.expanduser(source)


def _plain(path: str) -> str:
    home = Path.home().as_posix()
    return (home + path[1:] if path.startswith("~") else path).replace("\\", "/")
