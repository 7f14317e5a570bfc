"""What the release stored opens whole, and what was written against it keeps working."""

import json
import sys

import pytest

from glmem.agent.pi.install import extension_path
from tests.released import record, stored, surface
from tests.released.stored import RECORDED
from tests.support.pi_probes import footer, notices, save, uses_newest
from tests.support.stores import check_journal, texts, write


def within(old, new):
    """`new`, without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def test_its_stores_journal_and_config_open_whole_and_every_change_is_undone_as_then(
    memory, capsys
):
    then = json.loads((RECORDED / "contents.json").read_text("utf-8"))
    assert within(then, record.read()) == then
    assert capsys.readouterr().err == ""
    check_journal(memory)


@pytest.mark.parametrize("area", surface.AREAS, ids=lambda area: area.__name__)
def test_nothing_that_it_offered_has_gone(project, area):
    lines = (RECORDED / "surface.txt").read_text("utf-8").splitlines()
    then = {fact for name, fact in (line.split(": ", 1) for line in lines) if name == area.__name__}
    assert then
    assert sorted(then - set(area())) == []


@uses_newest
@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX scripts")
def test_its_installed_extension_works_with_this_python(memory, home, start_pi):
    script = stored.bound_to_this_python((RECORDED / "glmem.js").read_text("utf-8"))
    write(extension_path(), script)
    rig = start_pi(env=stored.environment(home))
    first = rig.say("one", save("Saved by the old one."), ("memory_recall", {"query": "cents"}))
    assert set(surface.CALLS) <= set(first.tools)
    assert "답변은 한국어로 한다." in first.system
    assert "Prices are integer cents." in first.results[1]
    assert "Saved by the old one." in texts(memory.entries())

    news = memory.add("News from the person.")
    second = rig.say("two")
    assert second.keeps_prefix_of(first)
    assert second.text.count(news.text) == 1
    memory.delete(news)
    assert news.text not in rig.say("three").text

    rig.command("prompt", message="/memory")
    assert "Prices are integer cents." in notices(rig)[-1]
    assert footer(rig).startswith("memory: global on, local on")
    assert extension_path().read_text("utf-8") == script
