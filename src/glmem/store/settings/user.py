"""The user's settings, in `config.toml`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

from glmem.store.disk import file_io
from glmem.store.disk.locations import Dirs, make_private, resolved
from glmem.store.disk.locking import file_lock
from glmem.store.errors import RefusedError, file_error
from glmem.store.format.encoding import decode, encode
from glmem.store.settings.project import switch, whole_number

KEYS_TABLE = "keys"
DEFAULT = "default"
"""The value that takes a setting out of its file."""


@dataclass(frozen=True)
class Config:
    budget: int = 8000
    global_everywhere: bool = False
    day_boundary: str = "utc"
    refuse_secrets: bool = True
    auto_recall: bool = True
    approve: str = "off"
    model_command: str = ""
    model_call_tokens: int = 30_000
    auto_learn: bool = False
    conversations: bool = False
    retention_days: int = 180
    semantic: bool = False
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    theme: str = "dark"
    poll: bool = False
    keys: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    """What could not be understood."""
    in_doubt: frozenset[str] = frozenset()
    """The settings that the file may have meant to set, and that could not be read from it."""

    def today(self) -> date:
        return datetime.now(UTC if self.day_boundary == "utc" else None).date()


class Option(NamedTuple):
    parse: Callable[[object], object]
    """Converts a value from the file; gives None for one that it does not accept."""
    expects: str
    help: str


def _text(value: object) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def _key_list(value: object) -> str | None:
    keys = [key.strip() for key in (_text(value) or "").split(",")]
    return ",".join(keys) if all(re.fullmatch(r"(\w+\+)*(\w+|\S)", key) for key in keys) else None


def _command(value: object) -> str | None:
    return value.strip() if isinstance(value, str) else None


def _one_of(*words: str) -> Callable[[object], str | None]:
    return lambda value: word if (word := str(value).strip().casefold()) in words else None


_NUMBER = "a whole number, 0 or more"
_SWITCH = "true or false"
OPTIONS = {
    "budget": Option(whole_number, _NUMBER, "Tokens of memory told at the start; 0 is unlimited."),
    "global_everywhere": Option(switch, _SWITCH, "Give agents global memory outside projects too."),
    "day_boundary": Option(
        _one_of("utc", "local"), "utc or local", "Whose midnight starts a new daily log."
    ),
    "refuse_secrets": Option(switch, _SWITCH, "Refuse agents' credentials, and mask stored ones."),
    "auto_recall": Option(switch, _SWITCH, "Recall entries that match a prompt or the work."),
    "approve": Option(
        _one_of("off", "global", "all"),
        "off, global or all",
        "Which of an agent's writes wait in the inbox: off, global or all.",
    ),
    "model_command": Option(_command, "a command", "The model that `learn` and `tidy` ask."),
    "model_call_tokens": Option(
        lambda value: size if (size := whole_number(value) or 0) >= 4000 else None,
        "a whole number, 4000 or more",
        "The most tokens in one call to that model.",
    ),
    "auto_learn": Option(switch, _SWITCH, "Learn from idle conversations in the background."),
    "conversations": Option(switch, _SWITCH, "Let agents search past conversations."),
    "retention_days": Option(whole_number, _NUMBER, "Days of history to keep; 0 keeps all."),
    "semantic": Option(switch, _SWITCH, "Add embeddings to search; see `glmem semantic`."),
    "embedding_model": Option(_text, "a name", "The ONNX model: a hub name or a folder."),
    "theme": Option(_text, "a name", "The UI's theme: dark, light or any of Textual's."),
    "poll": Option(switch, _SWITCH, "Poll for changes, where file events do not arrive."),
}
_KEY_OPTION = Option(_key_list, "keys such as x or ctrl+d, separated by commas", "")
_STRICTEST = {
    "approve": "all",
    "refuse_secrets": True,
    "global_everywhere": False,
    "auto_learn": False,
    "auto_recall": False,
    "retention_days": 0,
}
"""What stands in for a setting that guards something, while it is in doubt. Others take their default."""


def config_path(dirs: Dirs) -> Path:
    return dirs.config / "config.toml"


def option(key: str) -> Option:
    if key.startswith(KEYS_TABLE + ".") and key != KEYS_TABLE + ".":
        return _KEY_OPTION
    if key not in OPTIONS:
        raise RefusedError(
            f"Unknown setting {key!r:.40}. Use one of: {', '.join(OPTIONS)}, keys.ID."
        )
    return OPTIONS[key]


def parse_value(key: str, raw: object) -> object:
    if (value := option(key).parse(raw)) is None:
        raise RefusedError(f"{key} must be {option(key).expects}, not {raw!r:.40}.")
    return value


def load_config(dirs: Dirs) -> Config:
    path = config_path(dirs)
    if not os.path.lexists(path):
        return Config()
    if not os.path.isfile(path):
        return _config({}, set(OPTIONS), [f"{path} is not a file, or is a link to none."])
    import tomllib

    try:
        text = decode(path.read_bytes()).content.decode()
    except OSError as error:
        return _config({}, set(OPTIONS), [str(file_error("read", path, error))])
    except ValueError as error:
        return _config({}, set(OPTIONS), [f"{path} is not valid TOML: {error}."])
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Recall is what memory is for, so it stops only if the file may have turned it off.
        in_doubt = set(OPTIONS) - (set() if "recall" in text else {"auto_recall"})
        return _config({}, in_doubt, [f"{path} is not valid TOML: {error}."])
    found: dict[str, Any] = {}
    in_doubt, problems = set(), []
    for key, raw in table.items():
        if key in OPTIONS:
            try:
                found[key] = parse_value(key, raw)
            except RefusedError as error:
                problems.append(f"{path}: {error}")
                in_doubt.add(key)
        elif key != KEYS_TABLE:
            from difflib import get_close_matches

            problems.append(
                f"{path}: there is no setting {key!r:.40}. `glmem config list` shows them all."
            )
            in_doubt.update(get_close_matches(key.lower(), OPTIONS, n=1, cutoff=0.65))
        # A line added at the end of the file falls into the table above it.
        if isinstance(raw, dict) and (
            strays := sorted(raw.keys() & {*_STRICTEST, "model_command"})
        ):
            problems.append(f"{path}: {strays[0]} belongs above the line [{key:.40}].")
            in_doubt.update(strays)
    keys = table.get(KEYS_TABLE, {})
    if not isinstance(keys, dict) or not all(map(_key_list, keys.values())):
        problems.append(f'{path}: [keys] takes lines such as delete = "x". Using the default keys.')
        keys = {}
    return _config(found | {"keys": keys}, in_doubt - found.keys(), problems)


def _config(found: dict[str, Any], in_doubt: set[str], problems: list[str]) -> Config:
    """The settings that were understood, and the strictest value for each guard that was not."""
    strict: dict[str, Any] = {key: value for key, value in _STRICTEST.items() if key in in_doubt}
    said = [f"{key} = {str(v).lower()}" for key, v in strict.items() if v != getattr(Config, key)]
    if in_doubt:
        problems[-1] += f" Until that is fixed, using {', '.join([*said, 'the defaults'])}."
    return Config(**found, **strict, problems=tuple(sorted(problems)), in_doubt=frozenset(in_doubt))


def set_option(dirs: Dirs, key: str, raw: object) -> None:
    """Write one setting, keeping the rest of the file and its comments."""
    import tomlkit

    option(key)
    value, path = None if raw == DEFAULT else parse_value(key, raw), resolved(config_path(dirs))
    try:
        with file_lock(make_private(dirs.config) / ".config.lock", mode=0o600):
            file_io.require_writable(path)
            content, encoding, _ = decode(path.read_bytes() if path.exists() else b"")
            document: Any = tomlkit.parse(content.decode())
            table, _, name = key.partition(".")
            holder = document.setdefault(table, tomlkit.table()) if name else document
            if value is None:
                holder.pop(name or key, None)
            else:
                holder[name or key] = value
            file_io.replace(path, encode(tomlkit.dumps(document).encode(), encoding), 0o600)
    except OSError as error:
        raise file_error("write", path, error) from error
    except (ValueError, TypeError, tomlkit.exceptions.TOMLKitError) as error:
        raise RefusedError(f"{path} is not valid TOML: {error}. Fix or delete the file.") from None
