import json
import os
import signal
import subprocess
import sys

import pytest

from glmem.context.snapshot import build_context
from glmem.doctor.checks import storage
from glmem.inbox import learn, runs
from glmem.inbox.model import OPENING
from glmem.store.errors import BusyError
from glmem.store.settings.user import set_option
from tests.support.command_line import data, run
from tests.support.inbox import NOTHING, converse, lesson
from tests.support.pi_probes import has_ended, until
from tests.support.stores import stamped, write
from tests.support.tools import CREDENTIAL

GOOD = json.dumps({"proposals": [lesson("Sign commits.", "sign your commits")]})


@pytest.fixture(autouse=True)
def conversation(project):
    converse("always sign your commits $(touch pwned) `touch pwned`; touch pwned")


def is_unread():
    return bool(data("learn", "--dry-run")["prompts"])


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure {{here}}:\n```json\n{GOOD}\n```\nDone.",
        f'<think>{{"proposals": 1}}</think>{GOOD}',
        f'I could say {{"proposals": []}} or {{"proposals": [...]}}, but there is a rule.\n\n{GOOD}',
        f'Not {{"proposals": []}} this time.</think>\n{GOOD}\nThat is all.',
        '{"thoughts": "</think>", ' + GOOD[1:],
        f'Draft: {{"proposals": []}}\nFinal:\n```json\n{GOOD}\n```\nHope that helps.',
        f'<|channel|>analysis {{"proposals": []}}<|channel|>final<|message|>{GOOD}<|return|>',
        json.dumps({"proposals": [lesson("Sign commits.", "sign your commits", scope="project")]}),
        GOOD.replace("[{", '[{"cues": "git, signing", '),
        GOOD.replace("[{", '[{"text": 5}, "none", {'),
    ],
)
def test_words_around_the_json_do_no_harm(model, reply):
    model.replies(reply)
    assert data("learn", "--yes")["proposed"] == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "It was empty"),
        (f"I cannot \x1b[2J {CREDENTIAL}", "It began “I cannot"),
        (GOOD[:-9], "cut off"),
        ('{"proposals": ' + "[" * 100_000, "cut off"),
        ('{"proposals": []} or rather ' + GOOD[:-9], "cut off"),
        (f"<think>Perhaps {GOOD}", "no JSON object"),
        (f"<reasoning>Perhaps {GOOD}", "no JSON object"),
        (f'{GOOD} If none, I would say {{"proposals": []}}. Let me see', "several answers"),
        ('{"proposals": [{"memory": "Sign commits."}]}', "missing required field"),
        ('{"proposals": {"text": "x"}}', "wrong shape"),
        ('{"proposals": [{"text": 5}]}', "wrong shape"),
        ('{"proposals": [{"scope": "/etc"}]}', "wrong shape"),
        (json.dumps({"proposals": [lesson("x", "sign your commits")] * 21}), "21 proposals"),
        (GOOD + " " * 300_000, "over 256 KB"),
    ],
    ids=range(14),
)
def test_a_bad_reply_changes_nothing_and_says_why(memory, model, reply, cause):
    model.replies(reply)
    complaint = run("learn", "--yes", status=1).stderr
    assert cause in complaint
    assert ("\x1b" in complaint, CREDENTIAL in complaint) == (False, False)
    assert (data("inbox"), memory.entries(), is_unread()) == ([], [], True)
    assert [(e.kind, cause in e.summary) for e in memory.activity.events()] == [("error", True)]


@pytest.mark.parametrize("field", ["text", "quote", "reason", "type", "replaces", "cues"])
def test_half_a_character_in_a_reply_breaks_nothing(model, field):
    value = ["a\ud800"] if field == "cues" else "a\ud800"
    model.proposes(lesson("Sign commits.", "sign your commits") | {field: value})
    run("learn", "--yes")
    run("inbox")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("yes", "over 256 KB"),
        ("echo 'No API key' >&2; exit 3", "status 3, and said: No API key"),
        ('sleep 60 & echo $! > "$0.pid"; wait', "no answer in 1 s"),
    ],
)
def test_a_command_that_fails_or_never_ends_is_stopped(model, script, cause):
    model.runs(script)
    assert cause in run("learn", "--yes", "--timeout", "1", status=1).stderr
    assert is_unread()
    for path in model.folder.glob("*.pid"):
        until(lambda path=path: has_ended(int(path.read_text())))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_ends_the_command_and_shows_in_activity(memory, model, number):
    model.runs('echo $$ > "$0.pid"; exec sleep 60')
    pid = model.folder / "the model.sh.pid"
    command = [sys.executable, "-m", "glmem", "learn", "--yes"]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=default) as child:
        until(lambda: pid.exists() and pid.read_text())
        child.send_signal(number)
        assert b"Traceback" not in child.communicate()[1]
    assert has_ended(int(pid.read_text()))
    assert ("interrupted" in memory.activity.events()[0].summary, is_unread()) == (True, True)


def test_neither_the_command_nor_its_helper_outlives_a_killed_run(model):
    model.runs('sleep 60 & echo $! $$ > "$0.pid"; wait')
    pids = model.folder / "the model.sh.pid"
    with subprocess.Popen([sys.executable, "-m", "glmem", "learn", "--yes"]) as child:
        until(lambda: pids.exists() and pids.read_text())
        child.kill()
    until(lambda: all(has_ended(int(pid)) for pid in pids.read_text().split()))


def test_a_helper_that_the_command_leaves_behind_is_ended(model):
    model.runs(f"sleep 60 & echo $! > \"$0.pid\"; echo '{GOOD}'")
    assert data("learn", "--yes")["proposed"] == 1
    until(lambda: has_ended(int((model.folder / "the model.sh.pid").read_text())))


def test_a_conversation_that_the_model_refuses_holds_up_no_other(memory, model):
    converse("the forbidden subject", id="refused")
    converse(OPENING, id="own")
    model.runs(f"if grep -q forbidden; then exit 1; fi; echo '{GOOD}'")
    assert "0 read, 1 skipped, 2 failed" in run("learn", "--yes", status=1).stdout
    assert "1 read, 1 skipped, 1 failed" in run("learn", "--yes", status=1).stdout
    assert [proposal["text"] for proposal in data("inbox")] == ["Sign commits."]
    evidence = storage.cell(memory, build_context(memory)).evidence
    assert "1 read, 1 skipped, 1 failed" in evidence[-1]


def test_two_bad_replies_in_a_row_end_the_run(model, monkeypatch):
    monkeypatch.setattr(learn, "_conversation_tokens", lambda _: 40)
    for id in "abcde":
        converse("word " * 25, id=id)
    model.replies("no", NOTHING, "no")
    run("learn", "--yes", status=1)
    assert len(model.prompts) == 4


def test_the_command_runs_outside_the_project_without_a_shell(memory, model, home):
    seen = model.folder / "seen"
    script = write(home / "m.sh", f"echo \"$GLMEM_DISABLED|$(ls -A)|$*\" > {seen}; echo '{GOOD}'")
    set_option(memory.dirs, "model_command", f"sh ~/{script.name} '$HOME' ; touch pwned")
    run("learn", "--yes")
    assert seen.read_text() == "1||$HOME ; touch pwned\n"
    assert list(home.rglob("pwned")) == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [("./model", "neither on PATH"), ("no-such-model", "neither on PATH"), ("a 'b", "quotation")],
)
def test_a_command_that_cannot_be_run_is_refused_before_the_question(
    memory, project, command, cause
):
    os.chmod(write(project / "model", "#!/bin/sh\n"), 0o755)
    set_option(memory.dirs, "model_command", command)
    complaint = run("learn", input="y\n", status=1).stderr
    assert (cause in complaint, "Send it?" in complaint) == (True, False)


def test_a_project_cannot_choose_the_command(root):
    write(root / "pi_gl_settings.json", '{"model_command": "evil", "auto_learn": true}')
    assert "to `pi -p --no-tools --no-session" in data("learn", "--dry-run")["summary"]


def test_one_run_at_a_time_and_none_that_another_has_overtaken(memory, model):
    plan = learn.plan_learning(memory)
    with runs.only_run(memory):
        assert "Another learn or tidy is running" in run("learn", "--yes", status=1).stderr
    run("learn", "--yes")
    with pytest.raises(BusyError):
        runs.run(memory, plan)
    assert len(model.prompts) == 1


def test_old_words_do_not_replace_an_entry_that_was_edited_since(memory, root, model):
    write(root / "MEMORY.md", stamped("Always sign your commits.", day="2026-01-01"))
    memory.edit(memory.entries()[0], "Never sign your commits.")
    model.proposes(lesson("Sign commits.", "sign your commits", replaces="e1"))
    assert "words that are older" in run("learn", "--yes").stdout


def test_a_lesson_that_repeats_private_text_is_proposed_as_private(memory, model):
    memory.add("My signing key is on the blue stick.", file="MEMORY.local.md")
    text = "Always sign commits before any push to main. My signing key is on the blue stick."
    model.proposes(lesson(text, "sign your commits"))
    run("learn", "--yes")
    assert [proposal["file"] for proposal in data("inbox")] == ["MEMORY.local.md"]
