import os
import time

import pytest

from glmem.agent.session import Session
from glmem.inbox import learn
from glmem.inbox.background import IDLE_SECONDS, learn_unasked
from glmem.store.settings.user import set_option
from tests.support.command_line import data, run
from tests.support.inbox import converse
from tests.support.pi_probes import until


@pytest.fixture(autouse=True)
def turned_on(memory, model):
    set_option(memory.dirs, "auto_learn", True)


def idle(text, id):
    then = time.time() - IDLE_SECONDS - 1
    os.utime(converse(text, id=id), (then, then))


def test_only_idle_conversations_are_read(memory, model):
    idle("FINISHED", "a")
    converse("GOING ON", id="b")
    learn_unasked(memory)
    assert [("FINISHED" in prompt, "GOING ON" in prompt) for prompt in model.prompts] == [
        (True, False)
    ]


def test_five_calls_a_day_failed_ones_included_and_the_persons_own_not(memory, model, monkeypatch):
    monkeypatch.setattr(learn, "_conversation_tokens", lambda _: 40)
    for id in range(12):
        idle("word " * 25, str(id))
    run("learn", "--yes", "--max-calls", "2")
    model.replies("no")
    for _ in range(4):
        learn_unasked(memory)
    assert len(model.prompts) == len(memory.activity.events()) == 2 + 5
    memory.database.write(lambda db: db.execute("UPDATE model_calls SET time = time - 86401"))
    learn_unasked(memory)
    assert len(model.prompts) == 2 + 5 + 2


def test_nothing_happens_when_it_is_off_or_inside_a_model_call(memory, model, monkeypatch):
    idle("FINISHED", "a")
    with monkeypatch.context() as inside:
        inside.setenv("GLMEM_DISABLED", "1")
        learn_unasked(memory)
    set_option(memory.dirs, "auto_learn", False)
    learn_unasked(memory)
    assert model.prompts == []


def test_an_agents_start_begins_it_and_the_agent_ends_without_waiting(agent, memory, model):
    idle("FINISHED", "a")
    wait = 'for n in $(seq 400); do [ -f "$0.go" ] && break; sleep 0.05; done'
    model.runs(f"""touch "$0.asked"; {wait}; echo '{{"proposals": []}}'""")
    session = Session(agent)
    session.start_chores()
    session.close()
    until((model.folder / "the model.sh.asked").exists)
    assert memory.activity.events() == []
    (model.folder / "the model.sh.go").touch()
    until(memory.activity.events)
    assert str(memory.activity.events()[0].actor) == "you (auto_learn)"
    assert data("learn", "--dry-run")["prompts"] == []
