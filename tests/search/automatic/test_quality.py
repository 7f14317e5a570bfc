"""The weights only make sense together, so whole projects guard them."""

import json
from argparse import Namespace

import pytest

from tests.benchmarks.delivery import INVENTED, measure


@pytest.mark.parametrize("name", ["stubline", "moa-market", "kintai-payroll"])
def test_most_needed_entries_come_and_most_other_prompts_bring_nothing(tmp_path, name):
    projects = json.loads(INVENTED.read_text(encoding="utf-8"))["projects"]
    (project,) = [project for project in projects if project["name"] == name]
    options = Namespace(among=None, semantic=False, halves=["tuning"])
    counts = measure(project, tmp_path, False, options)["tuning"]
    assert counts["delivered"] >= 0.6 * counts["needs"]
    assert counts["quiet"] >= 0.8 * counts["needs none"]
