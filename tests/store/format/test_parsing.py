import unicodedata

import pytest

from glmem.store.errors import RefusedError
from glmem.store.model import EntryType
from tests.support.stores import document, stamp, stamped, texts, write

TEXTS = ["Use pnpm.", "배포는 금요일에 하지 않는다.", "## Style\n- café\n- no `any`"]
CLEAN = stamped(*TEXTS)
ORDINARY = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "mixed": CLEAN.replace("\n", "\r\n", 3).encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "final newline": CLEAN.encode() + b"\n\n",
    "trailing spaces": CLEAN.replace("\n", "  \n").encode() + b" ",
    "title": b"# Memory\n\n" + CLEAN.encode(),
    "front matter": b"---\ntags: [a]\n---\n" + CLEAN.encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
}


@pytest.mark.parametrize("raw", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_file_reads_like_the_clean_one(memory, root, raw):
    write(root / "MEMORY.md", raw)
    assert texts(memory.entries()) == TEXTS
    assert [e.id for e in memory.entries()] == [e.id for e in document(CLEAN).entries]
    assert memory.take_warnings() == []


@pytest.mark.parametrize("raw", ORDINARY.values(), ids=ORDINARY)
def test_an_edit_changes_only_the_edited_bytes(memory, root, raw):
    path = write(root / "MEMORY.md", raw)
    codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(raw[:2], "utf-8")
    memory.edit(memory.entries()[0], "Use yarn.")
    assert path.read_bytes() == raw.replace("pnpm".encode(codec), "yarn".encode(codec))


@pytest.mark.parametrize("raw", ORDINARY.values(), ids=ORDINARY)
def test_adding_and_removing_an_entry_restores_the_file(memory, root, raw):
    path = write(root / "MEMORY.md", raw)
    added = memory.add("新しい\n記憶")
    assert path.read_bytes().startswith(raw)
    assert texts(memory.entries()) == [*TEXTS, "新しい\n記憶"]
    memory.delete(added.id)
    assert path.read_bytes() == raw


def test_an_entry_has_its_stamp_marks_and_line():
    (entry,) = document(f"\n{stamp(3)}\n<!-- glmem type=decision pinned -->\nWAL mode").entries
    assert (entry.time, entry.session, entry.line) == ("2026-06-21T09:00:03Z", "019ee9a1", 4)
    assert (entry.type, entry.pinned, entry.text) == (EntryType.DECISION, True, "WAL mode")


def test_unstamped_text_is_one_entry_per_paragraph_or_item_under_its_heading():
    found = document(
        "# Title\n\nOne\ntwo.\n\n## Rules\n- a\n  - nested\n\n  more of a\n* b\n1. c\n\n"
        "```sh\n# not a heading\n\n- not an item\n```\n\n---\n\nSetext\n------\nLast"
    ).entries
    assert [(e.heading, e.text) for e in found] == [
        ("Title", "One\ntwo."),
        ("Rules", "- a\n  - nested\n\n  more of a"),
        ("Rules", "* b"),
        ("Rules", "1. c"),
        ("Rules", "```sh\n# not a heading\n\n- not an item\n```"),
        ("Setext", "Last"),
    ]


def test_a_stamped_entry_is_split_only_past_2000_characters():
    assert len(document(stamped("가" * 999 + "\n\n" + "나" * 999)).entries) == 1
    parts = document(stamped("가" * 1000 + "\n\n" + "나" * 999)).entries
    assert [(len(e.text), e.session) for e in parts] == [(1000, "019ee9a1"), (999, "019ee9a1")]


def test_a_stamp_begins_an_entry_only_at_the_start_of_a_line():
    found = document(f"{stamp(0)}\n```\nsee {stamp(1)}\n{stamp(2)} same line").entries
    assert texts(found) == [f"```\nsee {stamp(1)}", "same line"]


def test_twins_have_ids_of_their_own_and_ids_survive_other_changes():
    twins = f"{stamp()}\nsame\n\n{stamp()}\nsame"
    ids = [entry.id for entry in document(twins).entries]
    assert len(set(ids)) == 2
    assert [e.id for e in document(f"typed\n\n{twins}\n\n{stamp(9)}\nnew").entries][1:3] == ids


@pytest.mark.parametrize(
    ("codec", "text", "label"),
    [
        ("cp949", "배포는 금요일에 하지 않는다.", "CP949"),
        ("cp932", "決済画面のタイムアウトを変更した。", "Shift-JIS"),
        ("euc_jp", "決済画面のタイムアウトを変更した。", "EUC-JP"),
        ("gbk", "不要在周五发布。先运行测试，然后再合并代码。", "GBK"),
        ("latin-1", "Müller's résumé is in the café.", "Latin-1"),
    ],
)
def test_a_legacy_file_is_shown_with_a_warning_and_never_rewritten_lossily(
    memory, root, codec, text, label
):
    raw = stamped(text, "ascii").encode(codec)
    path = write(root / "MEMORY.md", raw)
    assert texts(memory.entries()) == [text, "ascii"]
    assert label in memory.take_warnings()[0]
    with pytest.raises(RefusedError, match=label):
        memory.add("🙂")
    assert path.read_bytes() == raw
    memory.edit(memory.entries()[1], "plain")
    assert path.read_bytes() == raw.replace(b"ascii", b"plain")


@pytest.mark.parametrize(
    ("codec", "text"),
    [("cp932", "決済画面のタイムアウトを変更した。"), ("gbk", "不要在周五发布。先运行测试。")],
)
def test_one_legacy_line_in_a_long_english_file_is_read(memory, root, codec, text):
    english = [f"Deploy number {n} went well." for n in range(200)]
    write(root / "MEMORY.md", stamped(*english[:25], text, *english[25:]).encode(codec))
    assert text in texts(memory.entries())


def test_damaged_bytes_are_reported_and_kept(memory, root):
    raw = stamped("한국어 메모 X", "other").encode().replace(b"X", b"\xff")
    path = write(root / "MEMORY.md", raw)
    assert texts(memory.entries()) == ["한국어 메모 \ufffd", "other"]
    assert "not valid UTF-8" in memory.take_warnings()[0]
    memory.edit(memory.entries()[1], "改")
    assert path.read_bytes() == raw.replace(b"other", "改".encode())


@pytest.mark.parametrize("word", ["Bug", "BUGS", "fixes", " bug fix "])
def test_a_type_is_read_in_any_case_number_or_synonym(word):
    assert EntryType.parse(word) is EntryType.BUG


def test_an_unknown_type_is_refused_with_the_list():
    with pytest.raises(RefusedError, match="fact, pattern, preference"):
        EntryType.parse("banana")
