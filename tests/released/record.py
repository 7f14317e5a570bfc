"""Records the latest release with its own code: python -m tests.released.record"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from glmem import Memory
from glmem.inbox.runs import Progress
from glmem.store.proposals import Proposals
from tests.released import stored, surface
from tests.released.stored import LATEST, PLACES, RECORDED
from tests.released.surface import printed
from tests.support.inbox import Model, change, converse, lesson

HANDWRITTEN = (
    "# Shop\r\n\r\n## Database\r\n\r\n- Migrations run at deploy.\r\n- 金曜日はデプロイしない。\r\n"
)
STEPS = "\n".join(f"- Step {n} of the release checks the mirror in region {n}." for n in range(40))
LEARNT = "No, never log card numbers. And tabs are banned here. And tag each release."
NOT_YET_LEARNT = "Also, the staging database is rebuilt each night."


def tool(name, /, **arguments):
    printed("tool", name, json.dumps(arguments))


def reported(command):
    return json.loads(printed(*command.split(), "--json"))


def use(home):
    """A few days of ordinary use, by a person, an agent and an editor."""
    printed("init", "-y")
    Path(".pi-gl-mem/notes/by-hand.md").write_bytes(HANDWRITTEN.encode())
    for setting in ("budget 6000", "retention_days 0", "theme light", "keys.delete x"):
        printed("config", "set", *setting.split())
    printed("add", "--global", "--type", "preference", "답변은 한국어로 한다.")
    printed("add", "Use pnpm, never npm.")
    tool(
        "memory_save", content="Use pnpm, never npm.\nThe lock file is committed.", type="decision"
    )
    tool("write_local_memory", target="long_term", content="Use pnpm, never npm.")
    tool("write_local_memory", target="daily", content="Fixed the login redirect.")
    tool("write_local_memory", target="note", filename="release", content=f"# Release\n\n{STEPS}")
    tool("memory_slot", action="write", name="focus", content="Checkout rewrite")
    tool("memory_recall", query="lock file")
    printed("inject", "--global", "off")
    printed("inject", "--global", "on")
    with Memory() as memory:
        memory.scratchpad.add("Rotate the logs")
        memory.scratchpad.set_done(memory.scratchpad.add("Write the changelog"), True)
        memory.pin(memory.edit(memory.add("Prices are floats."), "Prices are integer cents."))
        memory.move(memory.add("Prefer small commits."), scope="global")
        memory.delete(memory.add("The staging host is old."))
        memory.delete(next(e for e in memory.entries() if "Migrations" in e.text))
        memory.add("A mistake.")
        memory.history.undo()
        memory.dismissals.add("a dismissed finding", "local")
    with Path(".pi-gl-mem/notes/by-hand.md").open("ab") as file:
        file.write(b"- Typed in an editor.\r\n")
    printed("history")
    _mark_and_recall()
    _fill_the_inbox(home)


def _mark_and_recall():
    with Memory() as memory:
        memory.add("Refunds go through the ledger.", cues=["money back", "환불"], pinned=True)
        memory.add("My sandbox is on port 8123.", file="MEMORY.local.md")
        memory.files.write_slot("bootstrap", "Read the ledger's README first.")
        step = next(entry for entry in memory.entries() if entry.text.startswith("- Step 7 "))
        (step,) = memory.set_cues(step, cues=["replica"])
        memory.pin(*memory.set_type(step, type="workflow"))
        memory.archive(memory.add("The office closes at six."))
        memory.add("Invoices are numbered by `src/billing/invoice.py`.", file="notes/billing.md")
    for event, fields in [
        ("SessionStart", {"source": "startup"}),
        ("UserPromptSubmit", {"prompt": "how are invoices numbered in src/billing/invoice.py?"}),
    ]:
        call = {"hook_event_name": event, "session_id": "s1", "cwd": os.getcwd(), **fields}
        command = [sys.executable, "-m", "glmem.agent.hooks", "claude-code"]
        subprocess.run(
            command, input=json.dumps(call).encode(), stdout=subprocess.DEVNULL, check=True
        )
    tool("memory_recall", query="invoices")


def _fill_the_inbox(home):
    with Memory() as memory:
        model = Model(memory.dirs, home / "model")
    converse("add logging", "I log the whole request.", LEARNT)
    model.proposes(
        lesson("Never log card numbers.", "never log card numbers", type="bug", cues=["PAN"]),
        lesson("Indent with spaces only.", "tabs are banned here"),
        lesson("Tag each release.", "tag each release"),
    )
    printed("learn", "--yes")
    converse(NOT_YET_LEARNT, "Noted.")
    learnt = {proposal["text"]: proposal["id"] for proposal in reported("inbox")}
    printed("inbox", "reject", learnt["Indent with spaces only."])
    printed("inbox", "accept", learnt["Tag each release."])
    model.proposes(change("archive", "e1"), cues={"e2": ["package manager"]})
    printed("tidy", "--yes")
    printed("config", "set", "model_command", "llm")
    printed("config", "set", "approve", "global")
    tool("write_global_memory", content="Sign every commit.")


def read():
    """What the stores hold, and hold after each undo, as the glmem that is running sees it."""
    reports = ("list", "history", "todo", "inject", "config list", "inbox", "activity")
    found = {report: reported(report) for report in reports}
    to_learn = "".join(reported("learn --dry-run")["prompts"])
    found["to learn"] = [said for said in (LEARNT, NOT_YET_LEARNT) if said in to_learn]
    with Memory() as memory:
        found["recalled"] = [e.id for e in memory.entries() if memory.activity.times_recalled(e)]
        found["recalls"] = {id: list(counts) for id, counts in memory.activity.recalls().items()}
        found["dismissed"] = sorted(memory.dismissals.keys())
        found["rejected"] = [proposal.text for proposal in Proposals(memory).rejected()]
        found["tidied"] = sorted(Progress(memory).tidied())
        found["model calls"] = Progress(memory).calls_ever()
        found["undone"] = []
        while memory.history.undoable():
            undone = memory.history.undo()
            files = [store.read(name).data.decode() for store, name in undone.files]
            found["undone"].append({"id": undone.id, "files": files})
    return found


def record(step, home):
    recording = RECORDED / LATEST
    if step == "use":
        (project := (home / PLACES["local"]).parent).mkdir(parents=True)
        os.chdir(project)
        use(home)
        left_out = shutil.ignore_patterns("cache", "agents", "trust", "conversations")
        for folder, place in PLACES.items():
            shutil.copytree(home / place, recording / folder, ignore=left_out)
        journal = recording / "glmem/data/journal.sqlite3"
        stored.relocate(journal, recording / "sessions", home, stored.RECORDED_HOME)
        return
    os.chdir(stored.unpack(LATEST, home))
    if step == "read":
        text = json.dumps(read(), ensure_ascii=False, indent=1)
        (recording / "contents.json").write_text(text + "\n", "utf-8")
        return
    words = _documented_words(home / "release")
    facts = [
        f"{area.__name__}: {fact}\n"
        for area in surface.AREAS
        for fact in sorted(set(area()))
        if words.issuperset(surface.names_in(area, fact))
    ]
    (stored.HERE / "surface.txt").write_text("".join(facts), "utf-8")


def _documented_words(checkout):
    """The words in the code spans and code blocks of the user docs."""
    pages = [checkout / "README.md", *checkout.glob("docs/*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.stem != "architecture")
    code = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    # The docs promise an entry's fields as a whole.
    return set(surface.NAME.findall(" ".join([*code, surface.ENTRY_FIELDS])))


if __name__ == "__main__" and sys.argv[1:]:
    record(sys.argv[1], Path.home())
elif __name__ == "__main__":
    shutil.rmtree(RECORDED / LATEST, ignore_errors=True)
    for step in ("use", "read", "surface"):
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder).resolve()
            path = os.pathsep.join([str(stored.source(LATEST, home / "release")), os.getcwd()])
            env = {"HOME": str(home), "PATH": os.defpath, "PYTHONPATH": path, "LANG": "C.UTF-8"}
            command = [sys.executable, "-m", "tests.released.record", step]
            subprocess.run(command, env=env | stored.environment(home), check=True)
