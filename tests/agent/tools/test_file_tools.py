"""The six tools that pi-gl-mem has too."""

import re

import pytest

from glmem.store.model import Scope
from tests.support.stores import stamped, texts, write
from tests.support.tools import within_pi_limits


def read_all(call, **arguments):
    """Every page, following the replies' own directions."""
    pages, offset = [], 1
    while offset:
        reply = call(**arguments, offset=offset)
        assert within_pi_limits(reply)
        text, _, directions = reply.text.partition("\n\n[Lines ")
        pages.append(text)
        offset = directions and int(re.search(r"offset=(\d+)", directions)[1])
    return pages


def overwrite(tools, content="New."):
    return tools.write_local_memory(target="long_term", content=content, mode="overwrite")


def test_global_memory_is_created_stamped_and_read_back(tools):
    assert "Nothing" in tools.read_global_memory().text
    tools.write_global_memory(content="Use pnpm.")
    tools.write_global_memory(content="한글")
    stamp = r"<!-- [\d :-]{19} \[019ee9a1\] -->"
    assert re.fullmatch(f"{stamp}\nUse pnpm.\n\n{stamp}\n한글", tools.read_global_memory().text)


def test_the_log_always_appends(tools, memory):
    for text in ("One.", "Two."):
        tools.write_local_memory(target="daily", content=text, mode="overwrite")
    assert texts(memory.read(Scope.LOCAL, memory.daily()).entries) == ["One.", "Two."]
    assert "Two." in tools.read_local_memory(target="daily").text
    assert "Nothing" in tools.read_local_memory(target="daily", date="2020-01-01").text


def test_a_note_gets_its_suffix_and_one_without_is_still_found(tools, root):
    write(root / "notes" / "old", "Saved by pi-gl-mem.")
    tools.write_local_memory(target="note", filename="new", content="Fresh.")
    tools.write_local_memory(target="note", filename="old", content="More.")
    assert sorted(path.name for path in (root / "notes").iterdir()) == ["new.md", "old"]
    assert "More." in tools.read_local_memory(target="note", filename="old.md").text
    assert "notes/old:1: Saved" in tools.search_local_memory(query="pi-gl-mem").text


def test_list_shows_root_files_ten_logs_and_notes_and_each_can_be_read(tools, root):
    for day in range(1, 13):
        write(root / "daily" / f"2026-06-{day:02}.md", "x")
    write(root / "notes" / "auth.md", "x")
    write(root / "GLOSSARY.md", "Words.")
    text = tools.read_local_memory(target="list").text
    assert re.findall(r"06-(\d\d)", text) == [f"{day:02}" for day in range(12, 2, -1)]
    assert all(word in text for word in ("12 in all", "GLOSSARY.md", "MEMORY.md", "notes/auth.md"))
    assert tools.read_local_memory(target="note", filename="GLOSSARY.md").text == "Words."


@pytest.mark.parametrize(
    "content",
    ["x\n" * 5000, "한글 텍스트가 긴 줄입니다\n" * 4000, "a" + "語" * 60_000],
    ids=["many lines", "many bytes", "one line"],
)
def test_a_long_file_can_be_read_to_its_end(tools, root, content):
    write(root / "notes" / "long.md", content)
    pages = read_all(tools.read_local_memory, target="note", filename="long")
    assert len(pages) > 2
    assert "".join(pages).replace("\n", "") == content.replace("\n", "")


def test_overwrite_keeps_and_counts_pinned_and_unseen_entries(tools, memory):
    seen = memory.add("Seen.")
    memory.add("Pinned.", pinned=True)
    tools.read_local_memory(target="long_term")
    tools.write_local_memory(target="long_term", content="Its own.")
    memory.add("Added meanwhile.")
    text = overwrite(tools).text
    assert "1 pinned entry" in text
    assert "1 entry that you were never shown" in text
    assert texts(memory.entries()) == ["Pinned.", "Added meanwhile.", "New."]
    assert seen.id in tools.session.removed


def test_overwrite_replaces_what_searches_and_recalls_showed_in_full(tools, memory):
    for text in ("alpha", "beta", "gamma\nwith a line that was not shown", "delta"):
        memory.add(text, "local")
    tools.search_local_memory(query="alpha")
    tools.search_local_memory(query="gamma")
    tools.memory_recall(query="beta", limit=1)
    overwrite(tools)
    assert [text[:5] for text in texts(memory.entries())] == ["gamma", "delta", "New."]


def test_overwrite_replaces_only_the_pages_that_were_read(tools, memory, root):
    write(
        root / "MEMORY.md",
        stamped(*(f"Entry {n}.\nLine.\nLine.\nLine.\nLine." for n in range(600))),
    )
    first = tools.read_local_memory(target="long_term").text
    whole = first.count("Line.\nLine.\nLine.\nLine.")
    assert overwrite(tools).data["kept_unseen"] == 600 - whole > 0
    read_all(tools.read_local_memory, target="long_term")
    overwrite(tools)
    assert texts(memory.entries()) == ["New."]


def test_overwrite_replaces_repeated_lines_and_its_own_long_text(tools, memory, root):
    write(root / "MEMORY.md", "- same\n- same\n- other\n")
    tools.read_local_memory(target="long_term")
    long = "\n\n".join(f"Paragraph {n}. {'word ' * 100}" for n in range(6))
    tools.write_local_memory(target="long_term", content=long)
    overwrite(tools, long + " again")
    overwrite(tools)
    assert texts(memory.entries()) == ["New."]


def test_a_note_is_overwritten_once_read_and_can_be_restored(tools, memory):
    memory.add("Old.", file="notes/plan.md")
    tools.read_local_memory(target="note", filename="plan")
    tools.write_local_memory(target="note", filename="plan", content="New.", mode="overwrite")
    assert texts(memory.entries()) == ["New."]
    memory.history.revert(memory.history.changes()[0].id)
    assert texts(memory.entries()) == ["Old."]


def test_the_scratchpad_changes_only_the_items_own_bytes(tools, root):
    before = "# Plan\r\n\r\nProse.\r\n* [ ] Write Tests\r\n  - [X] nested\r\n"
    path = write(root / "SCRATCHPAD.md", before)
    tools.local_scratchpad(action="done", text="write tests")
    assert path.read_bytes().decode() == before.replace("[ ]", "[x]")
    tools.local_scratchpad(action="undo", text="WRITE")
    tools.local_scratchpad(action="add", text="Ship\n- [ ] not a second item")
    assert "1 finished item" in tools.local_scratchpad(action="clear_done").text
    listed = tools.local_scratchpad(action="list").text
    assert listed == "- [ ] Write Tests\n- [ ] Ship - [ ] not a second item"
    assert "Prose." in tools.read_local_memory(target="scratchpad").text


def test_a_long_checklist_is_cut_with_a_way_to_read_on(tools, root):
    write(root / "SCRATCHPAD.md", "- [ ] task\n" * 3000)
    reply = tools.local_scratchpad(action="list")
    assert within_pi_limits(reply)
    assert "read_local_memory" in reply.text


def test_search_gives_file_names_and_lines(tools, root):
    write(root / "daily" / "2026-06-21.md", stamped("Nothing.", "Fixed the TAX bug."))
    write(root / "notes" / "tax.md", "Rates.")
    assert tools.search_local_memory(query="tax").text.split("\n") == [
        "File names that match: notes/tax.md",
        "daily/2026-06-21.md:5: Fixed the TAX bug.",
    ]


def test_search_masks_a_row_by_its_tables_header(tools, root):
    write(root / "MEMORY.md", "| Host | Password |\n|---|---|\n| db | Maple" + "7syrup!x |")
    assert tools.search_local_memory(query="db").data[0]["text"] == "| db | •••••••• |"


@pytest.mark.parametrize("form", [str, stamped])
def test_search_says_what_its_lines_stand_under(tools, root, form):
    text = form("## Production\nNever:\n- Drop a\n- Drop b\n\n## Sandbox\n- Daily:\n  - Drop c")
    write(root / "notes" / "db.md", text)
    a = text.split("\n").index("- Drop a") + 1
    assert tools.search_local_memory(query="drop").text.split("\n")[2:] == [
        f"notes/db.md:{a + 5}:   - Drop c",
        "",
        f"[notes/db.md, line {a}, {a + 1}, under “Production › Never:”]",
        f"[notes/db.md, line {a + 5}, under “Sandbox › - Daily:”]",
    ]


@pytest.mark.parametrize("arguments", [{}, {"max_results": 10**20}])
def test_search_can_be_read_on_to_its_last_line(tools, root, arguments):
    write(root / "notes" / "a.md", f"needle {'語' * 600}\n" * 60)
    numbers, skip = [], 0
    while skip is not None:
        reply = tools.search_local_memory(query="needle", skip=skip, **arguments)
        assert within_pi_limits(reply)
        numbers += re.findall(r"a\.md:(\d+):", reply.text)
        skip = (found := re.search(r"skip=(\d+)", reply.text)) and int(found[1])
    assert numbers == [str(n) for n in range(1, 61)]
