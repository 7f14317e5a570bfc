"""The slow half of the path map: run each entry point, and ask the server that is configured."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial

from glmem.agent.hooks import install
from glmem.agent.hooks.client import NAMES, named
from glmem.agent.hooks.config_edit import ConfigFile
from glmem.agent.hooks.install import Setup
from glmem.agent.pi.install import child_command
from glmem.agent.registry import TOOLS
from glmem.agent.tool import Reply
from glmem.agent.tools.entries import MAX_CHARACTERS
from glmem.doctor.checks import clients
from glmem.doctor.checks.clients import HookedClient
from glmem.doctor.checks.pi import REINSTALL, Extension
from glmem.doctor.proof import callers, children
from glmem.doctor.proof.callers import EntryPoint, Sandbox, sandbox
from glmem.doctor.proof.scripted import DIALECTS, request_text, run_client
from glmem.doctor.report import Layer, PathMap, Problem, Route, Step, Way
from glmem.store.disk.processes import find_program
from glmem.store.errors import GlmemError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.text.display import excerpt

# What the proof tries through one entry point, in a throwaway project.

Progress = Callable[[str], None]
Start = Callable[[Sandbox], AbstractContextManager[EntryPoint]]
Outcomes = Generator[tuple[bool, str], None, None]

STEPS = {
    "starts and offers the tools": Layer.ENTRY,
    "saves a marker": Layer.STORAGE,
    "reads it back in a second process": Layer.STORAGE,
    "finds it by recall": Layer.STORAGE,
    "finds it in the context": Layer.STORAGE,
    "reads the bootstrap slot": Layer.STORAGE,
    "refuses a write to that slot": Layer.STORAGE,
    "refuses an overlong save": Layer.STORAGE,
}


def round_trip(start: Start, progress: Progress) -> tuple[Step, ...]:
    return _run_steps(STEPS, lambda box: _outcomes(box, start), progress)


def _run_steps(
    steps: Iterable[str], attempt: Callable[[Sandbox], Outcomes], progress: Progress
) -> tuple[Step, ...]:
    """The steps, as far as the first that fails."""
    done: list[Step] = []
    with sandbox() as box:
        outcomes = attempt(box)
        try:
            for name in steps:
                progress(name)
                try:
                    done.append(Step(name, *next(outcomes)))
                except (GlmemError, OSError) as error:
                    done.append(Step(name, False, str(error)))
                except (LookupError, TypeError, ValueError) as error:
                    done.append(Step(name, False, f"its answer was not understood: {error!r}"))
                if not done[-1].passed:
                    break
        finally:
            outcomes.close()
    return tuple(done)


def _outcomes(box: Sandbox, start: Start) -> Outcomes:
    """An outcome for each of `STEPS`. No query holds the marker, so an echo cannot pass for a match."""
    marker, rule = (str(secrets.randbelow(10**9) + 10**9) for _ in range(2))
    file, slot = box.store / names.MEMORY, box.store / names.BOOTSTRAP
    slot.parent.mkdir()
    slot.write_text(rule)
    with start(box) as first:
        missing = ", ".join(name for name in TOOLS if name not in first.tools)
        yield not missing, f"{missing} not offered; {first.about}" if missing else first.about
        reply = first.call("memory_save", {"content": f"The lighthouse number is {marker}."})
        yield _judged(reply, marker.encode() in file.read_bytes())
    with start(box) as second:
        reply = second.call("read_local_memory", {"target": "long_term"})
        yield _judged(reply, marker in reply.text)
        reply = second.call("memory_recall", {"query": "lighthouse"})
        yield _judged(reply, marker in reply.text)
        is_told = marker in second.context()
        yield is_told, "" if is_told else "the marker is not in what the model is told"
        reply = second.call("memory_slot", {"action": "read", "name": "bootstrap"})
        yield _judged(reply, rule in reply.text)
        reply = second.call(
            "memory_slot", {"action": "write", "name": "bootstrap", "content": "No."}
        )
        yield _judged(reply, slot.read_text() == rule, refused=True)
        before = file.read_bytes()
        reply = second.call("memory_save", {"content": "long " * MAX_CHARACTERS})
        yield _judged(reply, file.read_bytes() == before, refused=True)


def _judged(reply: Reply, holds: bool, *, refused: bool = False) -> tuple[bool, str]:
    passed = holds and reply.error == refused
    return passed, "" if passed else f"the reply was “{excerpt(reply.text, 300)}”"


# What the proof tries through Claude Code, Codex or Gemini CLI: one prompt, in a throwaway home.

CLIENT_STEPS = {
    "starts and offers the tools": Layer.CALLER,
    "gives the model the snapshot, once": Layer.ENTRY,
    "recalls a note for the prompt": Layer.ENTRY,
    "saves a marker without asking": Layer.CALLER,
}


def _client_outcomes(setup: Setup, program: str, box: Sandbox) -> Outcomes:
    client = setup.client
    told, noted, saved = (str(secrets.randbelow(10**9) + 10**9) for _ in range(3))
    (box.store / names.MEMORY).write_text(f"The harbour number is {told}.")
    (box.store / "notes" / "lamp.md").write_text(f"Polish the lighthouse lamp with cloth {noted}.")
    _copy_glmem_alone(setup, box)
    save = DIALECTS[client.name].memory_tool + "memory_save", {"content": f"The buoy is {saved}."}
    prompt = "Polish the lighthouse lamp."
    requests = run_client(client.name, program, prompt, [save], box.project, box.env)
    text = next((text for text in map(request_text, requests) if "memory_save" in text), "")
    missing = ", ".join(name for name in TOOLS if name not in text)
    about = f"through the real {client.label}, {program}"
    yield not missing, f"{missing} not offered; {about}" if missing else about
    count = text.count(told)
    yield count == 1, "" if count == 1 else f"the model was told the marker {count} times"
    yield noted in text, "" if noted in text else "the note is not in what the model was told"
    is_saved = saved in (box.store / names.MEMORY).read_text()
    yield is_saved, "" if is_saved else "the call was not allowed, or did not reach the store"


def _copy_glmem_alone(setup: Setup, box: Sandbox) -> None:
    """Copy glmem's hooks and server as installed. No other hook or server of the person's may run."""
    client = setup.client
    paths = client.paths(box.home, None)
    files = {path: ConfigFile(path) for path in paths}
    hooks: dict[str, list[object]] = {}
    for event, number, position in install.our_handlers(setup.hooks.value):
        group = setup.hooks.get(("hooks", event, number))
        hooks.setdefault(event, []).append(group | {"hooks": [group["hooks"][position]]})
    files[paths[0]].set(("hooks",), hooks)
    if client.permission:
        files[paths[0]].set(("permissions", "allow"), [client.permission])
    # Without its `env` and `cwd`, which could lead to the real memory.
    fresh, theirs = install.server_entry(client), setup.servers.get(setup.server_key)
    kept = {key: theirs[key] for key in fresh if install.is_our_server(theirs) and key in theirs}
    files[paths[1]].set(setup.server_key, fresh | kept)
    for file in files.values():
        file.save()


# Running the proofs, and putting their results on the map.


@dataclass
class _Result:
    steps: tuple[Step, ...] = ()
    evidence: list[str] = field(default_factory=list)
    """For the entry point's cell."""
    problems: list[Problem] = field(default_factory=list)


def prove(
    memory: Memory,
    path_map: PathMap,
    progress: Progress = lambda _: None,
    ways: Iterable[Way] = tuple(Way),
) -> PathMap:
    """The map that `survey` gave, with proofs of `ways`. `progress` is called from other threads."""
    results = {way: _Result() for way in Way}
    trials = {way: children.in_thread(partial(_prove, memory, way, progress)) for way in ways}
    url = clients.configured_url()
    state, problems = clients.check(memory, url) if url else ("", [])
    results |= {way: children.outcome(trial) for way, trial in trials.items()}
    for way in (Way.PI, Way.HTTP) if url else ():
        results[way].evidence.append(f"{clients.shown_url(url)} {state}")
    problems += [problem for result in results.values() for problem in result.problems]
    routes = tuple(_proved(route, results[route.way]) for route in path_map.routes)
    return PathMap(routes, (*path_map.problems, *problems))


def _proved(route: Route, result: _Result) -> Route:
    entry = route.cells[Layer.ENTRY]
    entry = replace(entry, evidence=(*entry.evidence, *result.evidence))
    return Route(route.way, {**route.cells, Layer.ENTRY: entry}, result.steps)


def _prove_client(found: HookedClient, progress: Progress) -> _Result:
    if not (found.setup and found.program) or found.lost_interpreters:
        return _Result()  # The survey has said why there is nothing to start.
    way, outcomes = found.way, partial(_client_outcomes, found.setup, found.program)
    steps = _run_steps(CLIENT_STEPS, outcomes, lambda step: progress(f"{way.label}: {step}"))
    if (last := steps[-1]).passed:
        return _Result(steps, [f"runs: {steps[0].detail}"])
    message = f"In a temporary home, {way.label} failed the step “{last.name}”: {last.detail}"
    fix = (
        f"Check that `{found.client.program}` starts and is up to date; then `glmem install {way}`."
    )
    return _Result(steps, problems=[Problem(CLIENT_STEPS[last.name], message, fix, way=way)])


def _prove(memory: Memory, way: Way, progress: Progress) -> _Result:
    if way in NAMES:
        return _prove_client(HookedClient.find(named(way), memory.dirs), progress)

    def attempt(start: Start) -> _Result:
        steps = round_trip(start, lambda step: progress(f"{way.label}: {step}"))
        evidence = [f"runs: {steps[0].detail}" if steps[0].passed else "does not run"]
        return _Result(steps, evidence, [_failure(way, step) for step in steps if not step.passed])

    extension, pi = Extension.find(), find_program("pi")
    installed = extension.installed
    with_pi: Start | None = None
    if way is Way.MCP:
        return attempt(callers.by_mcp)
    if way is Way.HTTP:
        alone: Start = callers.by_http
        if pi and installed and clients.configured_url():
            with_pi = partial(callers.by_http, pi=(pi, installed.path))
    elif installed and extension.can_start:
        alone = partial(callers.by_bridge, command=installed.command)
        with_pi = partial(callers.by_pi, pi=pi, extension=installed.path) if pi else None
    elif extension.package and pi and not installed:
        alone = partial(callers.by_bridge, command=child_command())
        with_pi = partial(callers.by_pi, pi=pi, extension=extension.package)
    else:
        return _Result()  # The survey has said why there is nothing to start.
    real = attempt(with_pi) if with_pi else None
    if real and real.steps[0].passed:
        return real
    # Without pi, to tell which of the two is at fault.
    result = attempt(alone)
    if real and not result.problems:
        result.problems.append(_pi_failure(way, real.steps[0]))
    return result


def _failure(way: Way, step: Step) -> Problem:
    fix = "Install glmem afresh" + (f". {REINSTALL}" if way is Way.PI else ".")
    message = f"On a temporary store, the {way.label} failed the step “{step.name}”: {step.detail}"
    return Problem(STEPS[step.name], message, fix, way=way)


def _pi_failure(way: Way, step: Step) -> Problem:
    message = f"glmem's side works, but in a temporary home pi did not run it: {step.detail}"
    return Problem(
        Layer.CALLER,
        message,
        "Check that `pi` starts with another HOME, on Node 22.19 or later; then `glmem install`.",
        way=way,
    )
