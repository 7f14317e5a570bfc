"""The next steps that `glmem init` offers."""

import json
import sys

import pytest

from glmem import onboarding
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from tests.doctor.conftest import no_agent_on_path
from tests.support.command_line import run, said
from tests.support.inbox import converse
from tests.support.stores import stamped, tree, write

__all__ = ["no_agent_on_path"]


@pytest.fixture
def used(home, monkeypatch):
    """A folder without a store, on a machine where pi and Claude Code have been used."""
    (folder := home / "shop").mkdir()
    monkeypatch.chdir(folder)
    write(home / ".claude/settings.json", json.dumps({"autoMemoryDirectory": str(home / "claude")}))
    write(home / "claude/deploys.md", "Never on Fridays.")
    write(home / ".pi/agent/settings.json", "{}")
    write(home / ".pi/agent/memory/MEMORY.md", "I like tabs.")
    write(home / ".pi/agent/memory/daily/2026-05-04.md", stamped("Of another project."))


def labels():
    with Memory() as memory:
        return [offer.label for offer in onboarding.offers(memory)]


ALL = [
    "Set up pi",
    "Set up Claude Code",
    "Import Claude Code's memory",
    "Import pi-mem's memory",
    "Let agents search past conversations",
]


@pytest.mark.parametrize(
    ("options", "answers"), [(["--yes"], "y\n" * 9), ([], "y\n"), ([], "y\n\n\n\n\n\n")]
)
def test_only_a_yes_to_its_own_question_takes_a_step(used, home, options, answers):
    before = tree(home / ".claude"), tree(home / ".pi")
    out = run("init", *options, input=answers).stdout
    assert (tree(home / ".claude"), tree(home / ".pi")) == before
    assert labels() == ALL
    assert all(f"glmem {c}" in out for c in ("install claude-code", "add --slot bootstrap"))


def test_each_step_is_one_question_and_is_not_offered_once_taken(used):
    out = run("init", input="y\n" * 6).stdout
    assert out.count("[y/N]") == 6
    assert "autoMemoryEnabled" in out
    assert said("list") == ["I like tabs.", "Never on Fridays."]
    assert run("config", "get", "conversations").stdout == "true\n"
    assert labels() == []
    run("add", "--slot", "bootstrap", "Be brief.")
    assert "bootstrap" not in run("init", "--yes").stdout


def test_an_import_into_a_shared_store_says_that_git_shares_it(used, git):
    assert "(1 entry, which git will share)?" in run("init", "--shared", input="y\n").stdout


def test_an_import_goes_to_the_new_store_and_not_a_parents(used, home):
    run("-C", home, "init", "--yes")
    run("-C", home / "shop", "init", input="y\nn\nn\ny\n")
    assert (home / "shop/.pi-gl-mem/notes/deploys.md").exists()


def test_a_step_that_fails_does_not_end_the_questions(used, home):
    write(home / ".pi/agent/extensions/glmem.js", "// Someone else's.")
    write(home / ".claude.json", "{ broken")
    done = run("init", input="y\n" * 5)
    assert "not glmem's extension" in done.stderr
    assert labels() == ["Set up pi"]


def test_learning_is_offered_once_there_is_a_model_and_asks_before_it_sends(memory):
    converse("We dropped redis because the bill doubled.", "Noted.")
    set_option(memory.dirs, "conversations", True)
    assert labels() == ["Set up pi"]
    set_option(memory.dirs, "model_command", f"'{sys.executable}' -c pass")
    done = run("init", input="y\nn\ny\nn\n")
    assert "Learn from 1 past conversation" in done.stdout
    assert "Nothing was sent" in done.stderr


def test_installing_in_claude_code_says_how_to_turn_its_own_memory_off():
    assert '"autoMemoryEnabled": false' in run("install", "claude-code").stdout
