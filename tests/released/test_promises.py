"""What the release stored opens whole, and what was written against it keeps working."""

import json

import pytest

from tests.released import record, surface
from tests.released.stored import RECORDED
from tests.support.stores import check_journal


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
