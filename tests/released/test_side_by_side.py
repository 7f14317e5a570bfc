"""The release's real code, running on the same journal while this version migrates and uses it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from glmem.purge.erase import erase
from glmem.recall.searching import Recall
from glmem.store.activity import EventKind
from glmem.store.journal.migrations import STEPS
from glmem.store.model import Actor, Who
from tests.released import stored
from tests.support.stores import check_journal, in_child, texts, tree

EVALUATOR = """
import json, sys
from glmem import Memory
from glmem.store.activity import EventKind
from glmem.recall.erasing import erase
from glmem.recall.searching import Recall
from glmem.store.purging import purge
memory = Memory()
recall = Recall(memory)
for line in sys.stdin:
    print(json.dumps([eval(line), memory.take_warnings()], default=str), flush=True)
"""


@pytest.fixture
def release(project, tmp_path):
    """Evaluates an expression in one long-lived process of the release, which must not warn."""
    env = os.environ | {"PYTHONPATH": str(stored.source(tmp_path))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", EVALUATOR], env=env, text=True, **pipes) as child:

        def evaluate(expression):
            print(expression, file=child.stdin, flush=True)
            value, warnings = json.loads(child.stdout.readline())
            assert warnings == []
            return value

        yield evaluate


def test_it_loses_no_write_and_no_history_when_the_journal_is_migrated_beside_it(memory, release):
    before = release("len(memory.history.changes())")
    release("memory.add('first')")
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(release, "[memory.add(f'old {n}').id for n in range(30)]")
        for n in range(30):
            memory.add(f"new {n}")
        writing.result()
    steps = memory.database.read(lambda db: db.execute("SELECT name FROM migrations").fetchall())
    assert {name for (name,) in steps} == set(STEPS)
    assert {f"{who} {n}" for who in ("old", "new") for n in range(30)} <= set(
        texts(memory.entries())
    )

    agent = memory.acting_as(Actor(Who.AGENT, "pi", "s"))
    doomed = memory.add("A secret of some length")
    for kind in EventKind:
        agent.activity.record(kind, "asked", [doomed], automatic=True, detail={"why": doomed.text})
    memory.delete(memory.entries("local")[0])
    assert release("len(memory.history.changes())") == before + 63
    assert release("len(memory.activity.events())") == len(memory.activity.events())
    assert release("memory.history.undo().action") == "delete"
    assert memory.history.redo().action == "delete"

    release(f"purge(memory, memory.get('{doomed.id}'))")
    assert (
        memory.database.read(lambda db: db.execute("SELECT * FROM event_details").fetchall()) == []
    )
    assert memory.take_warnings() == []
    check_journal(memory)


def test_each_keeps_its_own_index_and_a_purge_by_either_cleans_both(memory, release):
    search = (
        "[hit.entry.text for hit in recall.sync() or recall.search('qxjzvw').hits if hit.direct]"
    )

    def indexes():
        return {path: path.stat().st_ino for path in memory.dirs.cache.glob("index/*.sqlite3")}

    def holders():
        files = in_child(lambda: tree(memory.dirs.cache))
        return {name.partition(".")[0] for name, data in files.items() if b"qxjzvw" in data.lower()}

    def purge_there(memory, entry):
        release(f"erase(memory, memory.get('{entry.id}'))")

    with Recall(memory) as recall:
        for purge in (erase, purge_there):
            entry, seen = memory.add("The word is Qxjzvw."), []
            for _ in range(2):
                recall.sync()
                assert release(search) == [entry.text]
                seen.append(indexes())
            assert seen[0] == seen[1]
            assert len(holders()) == 2
            purge(memory, entry)
            assert holders() == set()
