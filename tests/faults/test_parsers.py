"""Hostile input to the parsers, the diff and the merge: no crash, and no more than linear time."""

import contextlib
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmem.store.errors import ConflictError
from glmem.store.format import checklist, editing, jsonc
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.store.format.marks import Marks, escape
from glmem.store.journal import diff
from glmem.store.journal.merge import merge
from glmem.store.settings import project as settings
from tests.support.stores import document, in_child, stamp
from tests.support.strategies import LINES, contents

MARKDOWN = [line.encode() for line in LINES] + [b"\n", b"\n", b"\r\n", b"\r", b"\t", b"\xff"]
JSON = [*'{}[]",:\\\n ', '"injectLocal"', '"budget"', "true", "1e999", "//", "/*", "*/", "\\ud83d"]


def soup(pieces):
    return st.lists(st.sampled_from(pieces) | st.binary(max_size=3), max_size=25).map(b"".join)


def read_entries(raw):
    parsed = document(decode(raw).content)
    assert len({entry.id for entry in parsed.entries}) == len(parsed.entries)
    spans = parsed.locate(parsed.entries)
    editing.remove(parsed.data, spans[::2])
    editing.set_marks(parsed.data, dict.fromkeys(spans, Marks(pinned=True)))
    escape(parsed.text)


def read_tasks(data):
    for item in checklist.items(data)[-1:]:
        checklist.move(data, item, up=True)
    checklist.remove(data, checklist.items(data))


def read_settings(data):
    with contextlib.suppress(jsonc.JsonError):
        settings.values(data)
        assert settings.values(jsonc.set_member(data, "injectLocal", False))["injectLocal"] is False


def compare(old, new, now):
    content = bytearray(old)
    diff.apply(content, hunks := diff.diff(old, new))
    assert content == new
    diff.apply(content, diff.inverse(hunks))
    assert content == old
    with contextlib.suppress(ConflictError):
        merge(old, new, now, "file")


@given(soup(MARKDOWN))
def test_no_bytes_crash_the_readers_of_entries_and_tasks(raw):
    with contextlib.suppress(BinaryFileError):
        read_entries(raw)
    read_tasks(raw)


@given(soup([piece.encode() for piece in JSON]))
def test_no_bytes_crash_the_reader_of_settings(data):
    read_settings(b"{" + data)


@given(
    st.dictionaries(
        st.sampled_from(["budget", "é", "//"]), st.lists(st.text('"\\/*\né')) | st.integers()
    )
)
def test_settings_read_and_change_as_plain_json_does(value):
    data = json.dumps(value, indent=len(value) % 2 or None).encode()
    assert jsonc.loads(data) == value
    assert json.loads(jsonc.set_member(data, "budget", 1)) == value | {"budget": 1}
    value.pop("budget", None)
    assert json.loads(jsonc.set_member(data, "budget", None)) == value


@given(soup(MARKDOWN), soup(MARKDOWN), soup(MARKDOWN))
def test_no_bytes_crash_the_diff_or_the_merge(old, new, more):
    compare(old, new, old + more)


@given(contents, contents)
def test_a_merge_never_drops_an_entry_that_was_appended_since(old, new):
    later = f"{stamp(59)}\nlater\nalpha\n```".encode()
    merged = merge(old, new, old + editing.addition(old, later), "file")
    assert document(merged).entries[-1].text == "later\nalpha\n```"


REPEATED = [
    *(
        "a",
        " ",
        "\t",
        "\r",
        "\n",
        " \n",
        "`",
        "~",
        "-",
        "- ",
        "#",
        "1",
        "\\",
        "<!-- ",
        "\u0323\u0301",
    ),
    *("- [ ] a\n", "  - a\n", "a\n===\n", "a\na\n===\n", "```\n", "---\n", "<!-- glmem ", "\xff"),
    *(stamp(), stamp() + "\n", stamp() + "\nsame\n\n", "\\" * 50 + stamp() + "\n"),
]
REPEATED_JSON = ["[", '"', "\\", "/*", "/**/", "//\n", "9", "```", '"budget":1,', '"a":[],']


def exercise(piece, size):
    data = piece.encode("latin-1" if piece == "\xff" else "utf-8") * (size // len(piece))
    if piece in REPEATED_JSON:
        read_settings(b"{" + data + b"}")
        read_settings(b'{"a":' + data + b"}")
    if piece in REPEATED:
        for start in (b"x", stamp().encode() + b"\n- [ ] x\nx\n\n"):
            read_entries(start + data + b"x")
        read_tasks(data)
        half = len(data) // 2
        compare(data, b"y\n" + data[:half] + b"y\n" + data[half:] + b"y", b"z\n" + data)


def cpu_seconds(piece, size):
    start = time.process_time()
    exercise(piece, size)
    return time.process_time() - start


@pytest.mark.parametrize("piece", dict.fromkeys(REPEATED + REPEATED_JSON), ids=ascii)
def test_one_piece_repeated_crashes_nothing_and_takes_linear_time(piece, long_run):
    exercise(piece, 3000)  # Deeper than Python's stack.
    if long_run:
        small, large = in_child(lambda: [cpu_seconds(piece, size) for size in (50_000, 400_000)])
        assert large < 8 * 3 * max(small, 0.005)
