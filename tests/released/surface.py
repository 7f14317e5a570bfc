"""The names that a program may rely on, as one fact a line. It runs under the release too.

A fact is worded so that adding something leaves it true, and removing or renaming something does not.
"""

import contextlib
import importlib
import importlib.util
import inspect
import io
import json
import pkgutil
import re
import shutil
from importlib.metadata import distribution
from pathlib import Path

import typer

import glmem
from glmem.agent import registry
from glmem.cli.app import app, run
from tests.support.server import serving

REPORTS = [
    *("list", "todo", "inject", "config list", "context", "search pnpm", "review", "history"),
    *("projects", "projects --repeats", "doctor --quick", "doctor --why pnpm"),
    *("inbox", "activity", "file list", "semantic status", "export"),
]
NAME = re.compile(r"[\w-]+")
ENTRY_FIELDS = "id scope file line text time session type pinned headings lead_in cues trail"
METHODS = {
    "memory": {
        "entries": "scope",
        "get": "id",
        "daily": "",
        "take_warnings": "",
        "add": "text scope file type pinned cues",
        "edit": "entry text cues",
        "delete": "",
        "set_cues": "cues",
        "move": "scope file",
        "pin": "pinned",
    },
    "scratchpad": {"items": "", "add": "text", "set_done": "item done", "clear_done": ""},
    "history": {"changes": "", "undo": "", "redo": "", "revert": "id"},
}
"""The methods that docs/files.md shows, with the parameters that it shows."""
CALLS = {
    "write_global_memory": [{"content": "Answer briefly."}],
    "read_global_memory": [{}],
    "write_local_memory": [{"target": "note", "filename": "auth", "content": "Tokens expire."}],
    "read_local_memory": [{"target": "long_term"}, {"target": "list"}],
    "local_scratchpad": [{"action": "add", "text": "Tag it"}, {"action": "list"}],
    "search_local_memory": [{"query": "pnpm"}],
    "memory_save": [{"content": "The cache is in Redis."}],
    "memory_recall": [{"query": "pnpm"}],
    "memory_slot": [{"action": "write", "name": "focus", "content": "Ship"}, {"action": "list"}],
}


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        run(list(arguments))
    return output.getvalue()


def requires(path, needed):
    yield from (f"{path} requires at most {n}" for n in range(len(needed), 4))


def commands(command=None, path="glmem"):
    command = command or typer.main.get_command(app)
    yield from requires(path, [p for p in command.params if p.required])
    for position, argument in enumerate(
        p for p in command.params if p.param_type_name == "argument"
    ):
        yield f"{path} takes argument {position + 1}{', repeated' if argument.nargs < 0 else ''}"
    for option in (p for p in command.params if p.param_type_name == "option"):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from commands(child, f"{path} {name}")


def fields(value, path):
    """The path and type of every field, at any depth. A null says nothing of the type."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from fields(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")
    elif value is not None:
        kinds = {bool: "boolean", str: "string", int: "number", float: "number"}
        yield f"{path} is a {kinds[type(value)]}"


def json_output():
    """Changes the stores in the working directory."""
    other = Path.cwd().with_name("other")
    shutil.copytree(
        ".pi-gl-mem", other / ".pi-gl-mem", ignore=shutil.ignore_patterns(".lock", "slots")
    )
    printed("projects", "--scan", str(other.parent))
    for report in REPORTS:
        yield from fields(json.loads(printed(*report.split(), "--json")), f"`{report}` ")
    doomed = json.loads(printed("list", "--json"))[0]["id"]
    for tool, calls in (CALLS | {"memory_forget": [{"id": doomed}]}).items():
        for number, arguments in enumerate(calls, 1):
            reply = json.loads(printed("tool", tool, json.dumps(arguments), "--json"))
            yield from fields(reply, f"{tool} {number} ")
            yield f"{tool} {number} fails: {reply['error']}"
    Path(".pi-gl-mem/pi_gl_settings.json").write_text("{broken")
    yield from fields(json.loads(printed("doctor", "--quick", "--json")), "`doctor --quick` ")


def tools():
    for name, tool in registry.TOOLS.items():
        schema = tool.schema() if callable(tool.schema) else tool.schema
        yield from requires(name, schema.get("required", ()))
        for argument, field in schema["properties"].items():
            yield f"{name}.{argument} is a {field.get('type')}, from {field.get('minimum')}"
            for value in field.get("enum", ()):
                yield f"{name}.{argument} may be {value}"


def routes():
    start = {"protocolVersion": "2025-06-18", "capabilities": {}}
    start["clientInfo"] = {"name": "test", "version": "1"}
    requests = [
        ("GET", "/health", None),
        ("GET", "/context", None),
        ("POST", "/tools/memory_recall", {"query": "pnpm"}),
        ("POST", "/tools/memory_recall", {}),
        ("POST", "/tools/unknown", {}),
        ("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": start}),
    ]
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    with serving(Path.cwd()) as server:
        for method, path, body in requests:
            status, answer = server.request(method, path, body, **headers)
            yield f"{method} {path} {status}"
            yield from fields(answer, f"{method} {path} {status} ")


def key_ids():
    for found in pkgutil.walk_packages([f"{glmem.__path__[0]}/tui"], "glmem.tui."):
        for owner in vars(importlib.import_module(found.name)).values():
            if inspect.isclass(owner) and owner.__module__ == found.name:
                yield from filter(
                    None, (getattr(b, "id", "") for b in vars(owner).get("BINDINGS", ()))
                )


def python_names():
    yield from (f"glmem.{name}" for name in ("Memory", "GlmemError") if hasattr(glmem, name))
    yield from (f"script {script.name}" for script in distribution("glmem").entry_points)
    # The clients' settings and pi's installed extension hold these two.
    for module in ("glmem.agent.hooks", "glmem.agent.bridge"):
        if importlib.util.find_spec(module):
            yield f"python -m {module}"
    yield from parameters("Memory", glmem.Memory, ["directory"])
    with glmem.Memory() as memory:
        entry = memory.entries()[0]
        yield from (f"entry.{name}" for name in ENTRY_FIELDS.split() if hasattr(entry, name))
        for owner, methods in METHODS.items():
            value = memory if owner == "memory" else getattr(memory, owner)
            for name, shown in methods.items():
                yield from parameters(f"{owner}.{name}", getattr(value, name), shown.split())


def parameters(path, function, shown):
    found = inspect.signature(function).parameters.values()
    needed = [p.name for p in found if p.default is p.empty and p.kind is not p.VAR_POSITIONAL]
    yield from requires(path, needed)
    for position, parameter in enumerate(found, 1):
        if parameter.name in shown:
            yield f"{path}({parameter.name})"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{path}({parameter.name}) is argument {position}"


def names_in(area, fact):
    """The names that the docs have to show for this fact to be a promise."""
    if area in (routes, json_output):
        return re.findall(r"\.([\w-]+)", fact)
    if area is commands:
        return re.findall(r"(?<= )-[\w-]+", fact)
    return NAME.findall(fact) if area is key_ids else []


AREAS = [commands, tools, key_ids, python_names, routes, json_output]
