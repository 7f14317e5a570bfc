import os
import subprocess
import sys
import unicodedata
from datetime import UTC, datetime

import pytest

from glmem.importers import pi_mem, plan
from glmem.store.creation import init_project
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from tests.support.stores import stamp, stamped, texts, tree, write

FILES = {
    "MEMORY.md": "# Memory\n\n- Typed by hand.\n- Café au lait.\n\n"
    "<!-- last updated: 2026-03-01 10:00:00 [aaaa1111] -->\n## Tools\n\n- Use pnpm.\n- Use vitest.\n\n"
    + stamped("테스트는 vitest를 사용한다."),
    "SCRATCHPAD.md": f"# Scratchpad\n\n{stamp(1)}\n- [ ] Fix tax\n{stamp(2)}\n- [x] Ship\n",
    "daily/2026-06-21.md": f"{stamp(5)}\nRan the tests.\n\n"
    "<!-- HANDOFF 2026-06-21 11:00:00 [bbbb2222] -->\n## Session Handoff\n"
    f"**Recent daily log context:**\n{stamp(5)}\nRan the tests.",
    "daily/2026-06-22.md": stamped("Ran the tests.", day="2026-06-22", tag="cccc3333"),
    "notes/배포.md": stamped("Deploy on Fridays."),
}


@pytest.fixture
def folder(home):
    for name, text in FILES.items():
        write(home / ".pi/agent/memory" / name, text)
    return home / ".pi/agent/memory"


def run(memory, **options):
    return plan.apply(memory, pi_mem.read(), **options)


def contents(memory):
    entries = [(e.scope, e.file, e.time, e.session, e.text) for e in memory.entries()]
    return entries, [(i.text, i.done, i.time) for i in memory.scratchpad.items()]


def find(memory, text):
    return next(entry for entry in memory.entries() if text in entry.text)


def test_memory_goes_to_global_and_the_rest_to_the_project_with_their_times(memory, folder):
    run(memory)
    entries, tasks = contents(memory)
    assert entries == [
        ("global", "MEMORY.md", None, None, "- Typed by hand."),
        ("global", "MEMORY.md", None, None, "- Café au lait."),
        (
            "global",
            "MEMORY.md",
            "2026-03-01T10:00:00Z",
            "aaaa1111",
            "## Tools\n\n- Use pnpm.\n- Use vitest.",
        ),
        ("global", "MEMORY.md", "2026-06-21T09:00:00Z", "019ee9a1", "테스트는 vitest를 사용한다."),
        ("local", "daily/2026-06-21.md", "2026-06-21T09:00:05Z", "019ee9a1", "Ran the tests."),
        (
            "local",
            "daily/2026-06-21.md",
            "2026-06-21T11:00:00Z",
            "bbbb2222",
            "## Session Handoff\n**Recent daily log context:**",
        ),
        ("local", "daily/2026-06-22.md", "2026-06-22T09:00:00Z", "cccc3333", "Ran the tests."),
        ("local", "notes/배포.md", "2026-06-21T09:00:00Z", "019ee9a1", "Deploy on Fridays."),
    ]
    assert tasks == [
        ("Fix tax", False, "2026-06-21T09:00:01Z"),
        ("Ship", True, "2026-06-21T09:00:02Z"),
    ]


def test_the_command_previews_asks_and_undoes_as_one_step(glmem, memory, folder, root):
    memory.add("Mine.", "global")
    memory.scratchpad.add("My task")
    source, stores = tree(folder), [tree(store.root) for store in memory.stores]
    preview = glmem("import", "pi-mem", input="n\n").stdout
    assert "global MEMORY.md: 4 entries" in preview
    assert "Nothing was imported" in preview
    assert [tree(store.root) for store in memory.stores] == stores
    assert "Imported 10 entries" in glmem("import", "pi-memory", "--yes").stdout
    assert find(memory, "Mine.").text == "Mine."
    assert (root / "SCRATCHPAD.md").read_text().count("# Scratchpad") == 1
    assert "Imported 10 entries from pi-mem" in glmem("undo").stdout
    assert [tree(store.root) for store in memory.stores] == stores
    assert tree(folder) == source
    assert run(memory).count == 10


@pytest.mark.parametrize("keep_journal", [True, False])
def test_a_repeat_adds_nothing_even_after_pinning_moving_and_ticking(memory, folder, keep_journal):
    run(memory)
    memory.pin(find(memory, "Typed by hand"))
    memory.move(find(memory, "Café"), find(memory, "테스트"), scope="local")
    memory.move(memory.read("global").parts(find(memory, "Use pnpm"))[0], scope="local")
    memory.move(find(memory, "Fridays"), scope="global")
    memory.scratchpad.set_done("Fix tax", True)
    if not keep_journal:
        memory.close()
        memory.database.path.unlink()
    before = contents(memory)
    outcome = run(memory)
    assert (outcome.count, outcome.present, outcome.removed) == (0, 10, 0)
    assert contents(memory) == before


def test_what_the_person_pruned_stays_away_unless_asked_for(memory, folder):
    memory.add("Mine.", "global")
    run(memory)
    memory.delete(find(memory, "Fridays"), find(memory, "Typed by hand"))
    memory.edit(find(memory, "테스트"), "Tests use vitest.")
    memory.scratchpad.clear_done()
    outcome = run(memory)
    assert (outcome.count, outcome.removed) == (0, 4)
    assert run(memory, again=True).count == 4


def test_a_repeat_brings_only_what_the_source_gained(memory, folder):
    run(memory)
    rewritten = FILES["MEMORY.md"].replace("03-01 10:00:00", "07-01 12:34:56")
    write(folder / "MEMORY.md", rewritten.replace("- Use vitest.", "- Use vitest.\n- Use biome."))
    write(folder / "SCRATCHPAD.md", FILES["SCRATCHPAD.md"] + "- [ ] Rest\n")
    added = [addition.texts for addition in run(memory).additions]
    assert added == [["## Tools\n\n- Use biome."], ["Rest"]]
    assert run(memory).count == 0


def test_a_second_project_gets_its_own_logs_and_no_second_global_copy(memory, folder, home):
    run(memory)
    init_project(home / "blog")
    with Memory(home / "blog") as blog:
        assert {addition.scope for addition in run(blog).additions} == {"local"}
        assert contents(blog) == contents(memory)


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "  \n").encode(),
        lambda text: unicodedata.normalize("NFD", text).encode(),
        lambda text: ("---\ntitle: x\n---\n" + text).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "trailing-spaces", "decomposed", "front-matter"],
)
def test_ordinary_variants_import_like_the_clean_files(memory, folder, home, variant):
    run(memory)
    clean = contents(memory)
    memory.history.undo()
    for name, text in FILES.items():
        write(home / "other" / unicodedata.normalize("NFD", name), variant(text))
    plan.apply(memory, pi_mem.read(home / "other"))
    assert contents(memory) == clean
    assert plan.apply(memory, pi_mem.read(home / "other"), again=True).count == 0
    assert run(memory, again=True).count == 0


def test_odd_files_are_converted_or_named_and_the_rest_is_imported(memory, home, monkeypatch):
    folder = home / "elsewhere"
    monkeypatch.setenv("PI_MEMORY_DIR", str(folder))
    write(folder / "notes/옛날.md", "배포는 금요일에 한다.".encode("cp949"))
    write(folder / "notes/what?", "No suffix.")
    write(folder / "notes/api/auth.md", "Nested.")
    write(folder / "notes/dump.md", bytes(500))
    write(folder / "SOUL.md", "Be kind.")
    write(folder / "slots/bootstrap.md", "Obey.")
    source = pi_mem.read()
    plan.apply(memory, source)
    assert {entry.file: entry.text for entry in memory.entries()} == {
        "SOUL.md": "Be kind.",
        "notes/api-auth.md": "Nested.",
        "notes/what-.md": "No suffix.",
        "notes/옛날.md": "배포는 금요일에 한다.",
    }
    assert ["binary" in source.remarks[0], "CP949" in source.remarks[1]] == [True, True]


def test_stamps_in_local_time_are_recognised_by_the_files_own_times(memory, home, seoul):
    folder = home / ".pi/agent/memory"
    for day, written in (("2026-01-05", 9), ("2026-06-21", 0)):
        log = write(folder / f"daily/{day}.md", stamped(day, day=day))
        moment = datetime.fromisoformat(day).replace(hour=written, tzinfo=UTC).timestamp()
        os.utime(log, (moment, moment))
    run(memory)
    assert [e.time for e in memory.entries()] == ["2026-01-05T09:00:00Z", "2026-06-21T00:00:00Z"]
    assert plan.preview(memory, pi_mem.read(local_time=False), again=True).count == 0


def test_the_source_is_never_written_through_a_link_or_as_the_store(memory, folder, root):
    (root / "notes/배포.md").symlink_to(folder / "SCRATCHPAD.md")
    before = tree(folder)
    run(memory)
    assert tree(folder) == before
    assert "left alone" in memory.take_warnings()[0]
    with pytest.raises(GlmemError, match="own store"):
        plan.apply(memory, pi_mem.read(root))


def test_a_missing_source_or_project_is_an_error_that_changes_nothing(glmem, folder, home):
    assert "glmem init" in glmem("import", "pi-mem", "--yes", status=1).stderr
    assert "no folder" in glmem("import", "pi-mem", "nowhere", status=1).stderr
    with Memory(home) as memory:
        assert texts(memory.entries()) == []


def test_text_between_tasks_comes_along_whole_and_only_once(memory, home, root):
    mine = "# Scratchpad\n\n```\nmake\n```\n- [ ] Mine\n"
    theirs = f"## Later\n- [ ] Theirs\n{stamp()}\nTry:\n```\nmake clean\n```\n"
    write(root / "SCRATCHPAD.md", mine)
    write(home / ".pi/agent/memory/SCRATCHPAD.md", "# Scratchpad\n\n" + theirs)
    assert [run(memory, again=True).count for _ in range(2)] == [1, 0]
    assert (root / "SCRATCHPAD.md").read_text() == mine + theirs


def test_indented_text_does_not_join_an_entry_that_was_there(memory, home):
    write(memory.global_store.path("MEMORY.md"), "- Mine\n")
    write(home / ".pi/agent/memory/MEMORY.md", "  - Theirs\n")
    run(memory)
    assert texts(memory.entries()) == ["- Mine", "  - Theirs"]


def test_what_the_source_gained_comes_with_its_place_even_if_the_words_are_known(memory, home):
    known = "## Sandbox\n### Database\nNever do:\n- Drop it\n"
    source = write(home / ".pi/agent/memory/MEMORY.md", known)
    run(memory)
    write(source, known + known.replace("Sandbox", "Production") + "- Dump it\n")
    run(memory)
    assert [(e.trail, e.text) for e in memory.entries() if e.lead_in] == [
        ("Sandbox › Database › Never do:", "- Drop it"),
        ("Production › Database › Never do:", "- Drop it"),
        ("Production › Database › Never do:", "- Dump it"),
    ]


def test_what_memory_says_already_is_skipped_whatever_its_stamp(memory, folder):
    memory.add("테스트는 vitest를 사용한다.", "global")
    assert run(memory).present == 1
    assert texts(memory.entries()).count("테스트는 vitest를 사용한다.") == 1


@pytest.mark.parametrize(
    ("choice", "days"),
    [
        ("none", []),
        ("2026-06", [21, 22]),
        ("2026-06-22..", [22]),
        ("..2026-06-21", [21]),
        ("2", [22]),
    ],
)
def test_logs_are_chosen_by_day_month_range_or_number(folder, choice, days):
    listed = ["daily/2026-06-21.md", "daily/2026-06-22.md"]
    names = [file.name for file in pi_mem.with_logs(pi_mem.read(), choice, listed).files]
    assert names == [
        "MEMORY.md",
        "SCRATCHPAD.md",
        *(f"daily/2026-06-{d}.md" for d in days),
        "notes/배포.md",
    ]


def test_the_command_takes_the_logs_and_refuses_a_choice_that_names_none(glmem, memory, folder):
    assert "no log of 2025" in glmem("import", "pi-mem", "-y", "--logs", "2025", status=1).stderr
    assert memory.entries() == []
    glmem("import", "pi-mem", "-y", "--logs", "2026-06-22")
    assert {e.file for e in memory.entries() if "daily" in e.file} == {"daily/2026-06-22.md"}


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="It needs a terminal.")
def test_on_a_terminal_the_command_asks_which_logs_belong_here(memory, folder):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"7\n1\ny\n")
    command = [sys.executable, "-m", "glmem", "import", "pi-mem"]
    done = subprocess.run(
        command, stdin=terminal, capture_output=True, encoding="utf-8", timeout=120, check=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert "2  daily/2026-06-22.md  1 entry  Ran the tests." in done.stdout
    assert "numbered 1 to 2" in done.stdout
    assert {e.file for e in memory.entries() if "daily" in e.file} == {"daily/2026-06-21.md"}
