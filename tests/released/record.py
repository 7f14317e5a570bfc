"""Writes `recorded/` with the release's own code: python -m tests.released.record"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released import stored
from tests.released.stored import PLACES, RECORDED

HANDWRITTEN = (
    "# Shop\r\n\r\n## Database\r\n\r\n- Migrations run at deploy.\r\n- 金曜日はデプロイしない。\r\n"
)
STEPS = "\n".join(f"- Step {n} of the release checks the mirror in region {n}." for n in range(40))


def use(home):
    """A few days of ordinary use, by a person, an agent and an editor."""
    from glmem import Memory
    from tests.released.surface import printed

    def tool(name, /, **arguments):
        printed("tool", name, json.dumps(arguments))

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
    for folder, place in PLACES.items():
        shutil.copytree(
            home / place, RECORDED / folder, ignore=shutil.ignore_patterns("cache", "agents")
        )
    stored.relocate(RECORDED / "glmem/data/journal.sqlite3", home, Path("/recorded"))


def read():
    """What the stores hold, and hold after each undo, as the glmem that is running sees it."""
    from glmem import Memory
    from tests.released.surface import printed

    reports = ("list", "history", "todo", "inject", "config list")
    found = {report: json.loads(printed(*report.split(), "--json")) for report in reports}
    with Memory() as memory:
        found["recalled"] = [e.id for e in memory.entries() if memory.activity.times_recalled(e)]
        found["dismissed"] = sorted(memory.dismissals.keys())
        found["undone"] = []
        while memory.history.undoable():
            change = memory.history.undo()
            files = [store.read(name).data.decode() for store, name in change.files]
            found["undone"].append({"id": change.id, "files": files})
    return found


def record(step, home):
    from tests.released import surface

    if step == "use":
        (project := (home / PLACES["local"]).parent).mkdir(parents=True)
        os.chdir(project)
        use(home)
        return
    os.chdir(stored.unpack(home))
    if step == "read":
        text = json.dumps(read(), ensure_ascii=False, indent=1)
        (RECORDED / "contents.json").write_text(text + "\n", "utf-8")
    else:
        facts = [f"{a.__name__}: {fact}\n" for a in surface.AREAS for fact in sorted(set(a()))]
        (RECORDED / "surface.txt").write_text("".join(facts), "utf-8")


if __name__ == "__main__" and sys.argv[1:]:
    record(sys.argv[1], Path.home())
elif __name__ == "__main__":
    for folder in PLACES:
        shutil.rmtree(RECORDED / folder, ignore_errors=True)
    for step in ("use", "read", "surface"):
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder).resolve()
            path = os.pathsep.join([str(stored.source(home / "release")), os.getcwd()])
            env = {"HOME": str(home), "PATH": os.defpath, "PYTHONPATH": path, "LANG": "C.UTF-8"}
            command = [sys.executable, "-m", "tests.released.record", step]
            subprocess.run(command, env=env | stored.environment(home), check=True)
