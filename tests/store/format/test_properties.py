import contextlib
import unicodedata

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from glmem.store.format import checklist, editing
from glmem.store.format.encoding import BinaryFileError, decode, encode
from glmem.store.format.marks import checked
from glmem.store.journal import diff
from glmem.store.journal.merge import merge
from tests.support.stores import document, stamp, texts, write
from tests.support.strategies import contents, written

TIME = "2027-01-01T00:00:00Z"


def as_read(text):
    return unicodedata.normalize(
        "NFC", "\n".join(line.rstrip(" ") for line in checked(text).split("\n"))
    )


@given(contents, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_decoding_and_encoding_is_the_identity(data, codec):
    raw = data.decode().encode(codec)
    assert encode(*decode(raw)[:2]) == raw


@given(st.binary(max_size=60))
def test_any_bytes_decode_to_utf8_or_come_with_a_warning(raw):
    with contextlib.suppress(BinaryFileError):
        content, _, warning = decode(raw)
        assert warning or content.decode().encode() == content


@given(contents)
def test_writing_an_entry_back_is_the_identity(data):
    parsed = document(data)
    for span in parsed.locate(parsed.entries):
        assert editing.replace_text(data, span, span.entry.text) == data
        if "<!--" not in span.entry.text:  # An unescaped lookalike gains its backslash.
            longer = editing.replace_text(data, span, span.entry.text + "\nmore")
            assert longer.replace(b"\r\nmore", b"").replace(b"\nmore", b"") == data


@given(contents)
def test_every_way_of_reading_a_file_agrees(data):
    entries = document(data).entries
    assert len({entry.id for entry in entries}) == len(entries)
    found = document(data).containing(b" pinned")
    assert texts(e for e in found if e.pinned) == texts(e for e in entries if e.pinned)


@given(contents, written)
def test_written_text_is_exactly_one_entry_and_reads_back(data, text):
    grown = data + editing.addition(data, editing.stamped(checked(text), TIME, "human"))
    *earlier, last = document(grown).entries
    assert (last.text, last.time, last.type, last.pinned) == (as_read(text), TIME, None, False)
    assert texts(earlier) == texts(document(data).entries)


@given(contents, st.data())
def test_removing_whole_entries_leaves_the_others_as_they_were(data, choose):
    parsed = document(data)
    whole = [entry for entry in parsed.entries if not entry.part]
    assume(whole)
    doomed = choose.draw(st.lists(st.sampled_from(whole), min_size=1, unique=True))
    after = document(editing.remove(data, parsed.locate(doomed))).entries
    assert [e[4:] for e in after] == [e[4:] for e in parsed.entries if e not in doomed]


@given(contents, contents)
def test_a_diff_leads_from_one_version_to_the_other(old, new):
    assert b"".join(diff.units(old)) == old
    content = bytearray(old)
    diff.apply(content, diff.unpack(diff.pack(diff.diff(old, new))))
    assert content == new


@given(contents, st.data())
def test_putting_a_deleted_entry_back_keeps_what_was_appended_since(data, choose):
    parsed = document(data)
    whole = [entry for entry in parsed.entries if not entry.part]
    assume(whole)
    without = editing.remove(data, parsed.locate([choose.draw(st.sampled_from(whole))]))
    grown = without + editing.addition(without, f"{stamp(59)}\nlater".encode())
    assert texts(document(merge(without, data, grown, "f")).entries) == [
        *texts(parsed.entries),
        "later",
    ]


@given(contents, written)
def test_an_added_task_is_exactly_one_item(data, text):
    after = checklist.items(checklist.add(data, text, TIME, "human"))
    assert texts(after[:-1]) == texts(checklist.items(data))
    assert (after[-1].done, after[-1].time) == (False, TIME)


@given(contents, st.booleans(), st.data())
def test_reordering_tasks_loses_no_line(data, up, choose):
    assume(checklist.items(data))
    moved = checklist.move(data, choose.draw(st.sampled_from(checklist.items(data))), up=up)
    assert sorted(filter(None, moved.splitlines())) == sorted(filter(None, data.splitlines()))


@settings(max_examples=settings().max_examples // 2)
@given(contents, written, st.sampled_from(["edit", "delete", "pin", "move", "add"]), st.data())
def test_an_edit_followed_by_undo_restores_the_bytes(memory, root, data, text, action, choose):
    path = write(root / "MEMORY.md", data)
    entries = memory.entries("local")
    assume(entries)
    entry = choose.draw(st.sampled_from(entries))
    {
        "edit": lambda: memory.edit(entry, text + " changed"),
        "delete": lambda: memory.delete(entry),
        "pin": lambda: memory.pin(entry, pinned=not entry.pinned),
        "move": lambda: memory.move(entry, scope="global"),
        "add": lambda: memory.add(text),
    }[action]()
    changed = path.read_bytes()
    assert changed != data
    memory.history.undo()
    assert path.read_bytes() == data
    memory.history.redo()
    assert path.read_bytes() == changed
