"""The slow half of the path map: run each entry point, and ask the server that is configured."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from glmem.agent.hooks.client import NAMES, named
from glmem.agent.pi.install import child_command
from glmem.doctor.checks import remote
from glmem.doctor.checks.extension import REINSTALL, Extension, find_program
from glmem.doctor.checks.hooked_clients import HookedClient
from glmem.doctor.proof import callers, children
from glmem.doctor.proof.client_trip import CLIENT_STEPS, client_outcomes
from glmem.doctor.proof.round_trip import STEPS, Start, round_trip, run_steps
from glmem.doctor.report import Layer, PathMap, Problem, Route, Step, Way
from glmem.store.memory import Memory

Progress = Callable[[str], None]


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
    url = remote.configured_url()
    state, problems = remote.check(memory, url) if url else ("", [])
    results |= {way: children.outcome(trial) for way, trial in trials.items()}
    for way in (Way.PI, Way.HTTP) if url else ():
        results[way].evidence.append(f"{remote.shown(url)} {state}")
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
    way, outcomes = found.way, partial(client_outcomes, found.setup, found.program)
    steps = run_steps(CLIENT_STEPS, outcomes, lambda step: progress(f"{way.label}: {step}"))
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
        if pi and installed and remote.configured_url():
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
