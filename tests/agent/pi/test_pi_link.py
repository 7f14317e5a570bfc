"""The real pi when its child fails, and when it reaches memory over HTTP."""

import os
import signal
import sys

import pytest

from glmem.agent.pi.install import extension_path
from glmem.store.model import Scope
from tests.support.pi_probes import (
    child,
    has_ended,
    notices,
    rebind,
    save,
    until,
    uses_both_versions,
    uses_newest,
)
from tests.support.server import serving
from tests.support.stores import texts, write

pytestmark = [
    pytest.mark.usefixtures("installed"),
    pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and scripts"),
]


@uses_both_versions
def test_a_child_that_dies_is_reported_once_and_its_write_is_not_repeated(memory, start_pi):
    memory.add("Known.")
    rig = start_pi()
    first = rig.say("one")
    os.kill(child(memory), signal.SIGKILL)
    assert rig.say("two").keeps_prefix_of(first)
    pid = child(memory)
    # The child takes the write, waits for the store's lock, and is killed meanwhile.
    block = f"exec 9>>.pi-gl-mem/.lock; flock 9; (sleep 2; kill -9 {pid}) >/dev/null 2>&1 &"
    turn = rig.say("three", ("bash", {"command": block}), save("unknown"), save("next"))
    assert "outcome is unknown" in turn.results[1]
    assert texts(memory.entries()) == ["Known.", "next"]
    pid = child(memory)
    kill = f"kill -9 {pid}; while kill -0 {pid} 2>/dev/null; do sleep 0.02; done; sleep 0.1"
    name, arguments = save("All in one.")
    rig.say("four", ("bash", {"command": kill}), (name, arguments | {"mode": "overwrite"}))
    assert (texts(memory.entries()), len(notices(rig))) == (["All in one."], 1)
    pid = child(memory)
    os.kill(pid, signal.SIGSTOP)
    rig.close()
    until(lambda: has_ended(pid))


@uses_newest
def test_a_child_that_hangs_is_replaced(memory, start_pi):
    doomed = memory.add("GONE")
    memory.add("Known.")
    rig = start_pi()
    rig.say("one")
    os.kill(pid := child(memory), signal.SIGSTOP)
    memory.delete(doomed)
    told = rig.say("two").text
    assert ("GONE" in told, "Known." in told, has_ended(pid)) == (False, True, True)
    assert ["no answer" in notice for notice in notices(rig)] == [True]


@uses_both_versions
def test_a_missing_python_is_reported_once_and_found_when_it_is_back(memory, home, start_pi):
    memory.add("Known.")
    rebind(python := home / "python")
    rig = start_pi()
    assert "Known." not in rig.say("one").text + rig.say("two").text
    assert [str(python) in notice for notice in notices(rig)] == [True]
    write(python, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    until(lambda: "Known." in rig.say("three").system)
    rig.say("four", save("back"))
    assert texts(memory.entries()) == ["Known.", "back"]


@uses_both_versions
def test_pi_without_python_or_a_store_works_over_http(memory, project, home, start_pi):
    doomed = memory.add("GONE soon")
    memory.add("Use pnpm.", Scope.GLOBAL)
    rebind(home / "no-python")
    with serving(project) as server:
        rig = start_pi(cwd=home, env=server.env | {"GLMEM_INJECT_GLOBAL": "off"})
        first = rig.say("one", save("원격"), ("memory_forget", {"id": "nothing"}))
        assert ("GONE soon" in first.system, "pnpm" in first.system) == (True, False)
        assert "No entry has that id" in first.results[1]
        memory.add("News.")
        second = rig.say("two")
        assert (second.keeps_prefix_of(first), "News." in second.text) == (True, True)
        memory.delete(doomed)
        assert "GONE" not in rig.say("three").text
        assert (texts(memory.entries(Scope.LOCAL)), notices(rig)) == (["원격", "News."], [])
    assert "News." not in rig.say("four").text
    assert ["glmem serve" in notice for notice in notices(rig)] == [True]


@uses_newest
def test_a_wrong_token_is_reported_once(memory, project, start_pi):
    memory.add("Known.")
    with serving(project) as server:
        rig = start_pi(env=server.env | {"GLMEM_TOKEN": "wrong"})
        assert "Known." not in rig.say("one").text
    assert ["answered 401" in notice for notice in notices(rig)] == [True]


@uses_newest
def test_an_outdated_extension_tells_the_person_to_install_again(memory, start_pi):
    memory.add("Known.")
    write(extension_path(), extension_path().read_text("utf-8").replace("protocol: PROTOCOL,", ""))
    rig = start_pi()
    assert "Known." not in rig.say("one").text + rig.say("two").text
    assert ["Run `glmem install` again" in notice for notice in notices(rig)] == [True]
