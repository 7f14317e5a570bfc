"""What the journal knows besides changes: agents, events, projects and dismissals."""

import subprocess
import sys

from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.journal.rows import known_stores, set_listed
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.presence import Presence, agents_folder, attached
from tests.support.stores import write

AGENT = """
from glmem.store.disk.locations import Dirs
from glmem.store.model import Actor, Who
from glmem.store.presence import Presence
Presence(Dirs.default(), Actor(Who.AGENT, "mcp"), None)
print(flush=True)
input()
"""


def test_an_agent_is_attached_until_it_leaves_or_crashes(memory, agent, root):
    presence = Presence(memory.dirs, agent.actor, root)
    write(agents_folder(memory.dirs) / "junk.json", "\nnot json")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", AGENT], **pipes) as other:
        other.stdout.readline()
        first, second = attached(memory.dirs)
        assert (first.actor, first.store, second.actor.interface) == (agent.actor, root, "mcp")
        other.kill()
    assert attached(memory.dirs) == [first]
    presence.close()
    assert (attached(memory.dirs), list(agents_folder(memory.dirs).iterdir())) == ([], [])


def test_events_say_who_recalled_what_and_are_counted(memory, agent):
    entry, revision = memory.add("Use pnpm"), memory.activity.revision()
    for kind in (EventKind.RECALL, EventKind.INJECTION, EventKind.RECALL):
        agent.activity.record(kind, "pnpm \ud83d", [entry])
    event = memory.activity.events()[0]
    assert (event.kind, event.actor, event.entries) == ("recall", agent.actor, [entry.id])
    assert memory.activity.times_recalled(entry) == 2
    assert memory.activity.last_calls() == {"pi": event.when}
    assert memory.activity.revision() != revision


def test_projects_become_known_by_use_and_keep_their_events_and_dismissals_apart(memory, home):
    init_project(home / "other")
    memory.activity.record(EventKind.READ, "here")
    memory.dismissals.add("here", Scope.LOCAL)
    memory.dismissals.add("everywhere", Scope.GLOBAL)
    with Memory(home / "other") as other:
        other.history.observe()
        assert (other.activity.events(), other.dismissals.keys()) == ([], {"everywhere"})
        set_listed(memory.database, [other.local], False)
    known = [(k.store, bool(k.last_used), k.listed) for k in known_stores(memory.database)]
    assert known == [(memory.local, True, True), (other.local, False, False)]
    memory.dismissals.remove("here")
    assert memory.dismissals.keys() == {"everywhere"}


def test_an_event_gives_way_to_a_busy_journal_and_changes_stay_durable(memory):
    with Memory() as other:
        other.database.write(lambda db: memory.activity.record(EventKind.READ, "dropped"))
    memory.activity.record(EventKind.READ, "kept")
    assert ([e.summary for e in memory.activity.events()], memory.take_warnings()) == (["kept"], [])
    assert memory.database.write(lambda db: db.execute("PRAGMA synchronous").fetchone()) == (2,)


def test_an_automatic_recall_counts_and_keeps_what_triggered_it(memory, agent):
    entry, other = memory.add("Use pnpm"), memory.add("Be brief", "global")
    detail = {"prompt": "패키지 설치", "why": {entry.id: "pnpm"}}
    agent.activity.record(EventKind.RECALL, "unasked", [entry], automatic=True, detail=detail)
    agent.activity.record(EventKind.RECALL, "searched", [entry, other])
    found = [(event.automatic, event.detail) for event in memory.activity.events()]
    assert found == [(False, {}), (True, detail)]
    counts = {id: recalls[:2] for id, recalls in memory.activity.recalls().items()}
    assert counts == {entry.id: (2, 1), other.id: (1, 0)}
