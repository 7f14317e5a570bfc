import time
import unicodedata
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmem.query.language import HINT, SYNTAX, Facts, Query, completions, hint, split_filters
from glmem.query.matching import ListOrder, match_files, matching, ordered, searched_text
from glmem.store.errors import RefusedError
from glmem.store.model import Entry, EntryType, Scope, iso_time
from tests.support.stores import document, stamped


def entry(id, text, file="MEMORY.md", time="2025-06-21T12:00:00Z", scope=Scope.LOCAL, **more):
    return Entry(id, scope, file, 1, text, time, **{"session": "019ee9a1"} | more)


ENTRIES = [
    entry("a", "Deploy with\nthe blue script.", type=EntryType.WORKFLOW, pinned=True),
    entry("b", "The script is blue; never --force.", type=EntryType.BUG, session="human"),
    entry("c", "Answer briefly.", scope=Scope.GLOBAL, time="2024-12-30T12:00:00Z"),
    entry("d", unicodedata.normalize("NFD", "배포는 금요일에 하지 않는다"), "notes/my release.md"),
    entry("e", "ＡＰＩのﾃｽﾄは http://localhost で", "daily/2025-07-02.md", None, session=None),
    entry("f", "Typed by hand", time=None, session=None),
    entry("g", "Just saved", time=iso_time(time.time())),
]
FACTS = Facts(recalls={"c": 2, "d": 5}, edited={"a"})


def ids(query):
    return "".join(found.id for found in matching(query, ENTRIES, FACTS))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "abcdefg"),
        ("SCRIPT blue", "ab"),
        ('"blue script"', "a"),
        ('"with the"', "a"),
        ("“script is”", "b"),
        ('script -"blue script"', "b"),
        ("script -deploy", "b"),
        ("--force", "b"),
        ("http://localhost", "e"),
        ('"type:bug"', ""),
        ("release", "d"),
        ("-release -script", "cefg"),
        ("배포 금요일", "d"),
        ("api テスト", "e"),
        ("ｔｙｐｅ：ｂｕｇ　－ｄｅｐｌｏｙ", "b"),
        ("type:Bugs", "b"),
        ("type:bug,workflow", "ab"),
        ("type:bug type:workflow", "ab"),
        ("-type:none -type:bug", "a"),
        ("scope:global", "c"),
        ("file:memory.md -scope:global", "abfg"),
        ('file:"my release"', "d"),
        ("file:notes/ file:2025-*.md", "de"),
        ("before:2025", "c"),
        ("before:2025-06-21", "c"),
        ("after:2025-06 before:today", "e"),
        ("after:2024 before:2025/7", "abd"),
        ("after:yesterday", "g"),
        ("older:90d", "abcde"),
        ("-older:1h", "fg"),
        ("is:pinned", "a"),
        ("is:mine", "abef"),
        ("is:mine is:pinned", "a"),
        ("is:pinned,recalled", "acd"),
        ("is:new", "g"),
    ],
)
def test_a_query_matches(text, expected):
    assert ids(Query.parse(text)) == expected
    assert ids(Query.typed(text)) == expected


def test_a_date_is_the_persons_own_day(seoul):
    late = [entry("x", "x", time="2025-06-20T16:00:00Z")]
    assert matching(Query.parse("after:2025-06-20"), late, FACTS) == late
    assert matching(Query.parse("before:2025-06-21"), late, FACTS) == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("is:old", "pinned, new, injected, omitted, mine, recalled"),
        ("is:pin", "pinned, new"),
        ("-type:x", "fact, pattern, preference"),
        ("scope:", "global, local"),
        ("before:2025-13-01", "2026-06-21"),
        ("after:9999-12-31", "2026-06-21"),
        ("older:90", "90d"),
        ("file:", "MEMORY.md"),
        ('"blue scr', "closing quote"),
    ],
)
def test_an_error_says_what_is_valid(text, named):
    with pytest.raises(RefusedError, match=named):
        Query.parse(text)


def test_no_key_of_a_valid_query_is_an_error():
    text = '-is:pinned "the script" type:bug,fact older:90d after:2025-06-01 before:today -x'
    assert [n for n in range(len(text) + 1) if Query.typed(text[:n]).problem] == []


def test_a_half_typed_query_matches_what_it_could_become():
    assert ids(Query.typed("is:pi")) == "a"
    assert ids(Query.typed('"blue scr')) == "a"
    assert ids(Query.typed("script older:9")) == ids(Query.typed("script -")) == "ab"
    assert ids(Query.typed("배ㅍ")) == "d"


def test_a_wrong_query_matches_nothing_even_when_negated():
    for text in ("-is:zzz", "older:9 script"):
        assert ids(Query.typed(text)) == ""
        assert hint(text) == Query.typed(text).problem != ""


@given(st.lists(st.sampled_from([*'-":, *[a1배', "is:", "file:", "before:", "older:", "0000"])))
def test_anything_can_be_typed(pieces):
    text = "".join(pieces)
    assert hint(text)
    assert set(ids(Query.typed(text))) <= set("abcdefg")


def test_the_hint_follows_what_is_typed():
    assert hint("") == hint("deploy ") == HINT
    assert hint("ol") == "older:"
    assert hint("-type:p") == "type: pattern, preference"
    assert "90d" in hint("older:")
    assert "Did you mean type:?" in hint("typ:bug x")
    assert completions("-is:pinned,m") == ["-is:pinned,mine"]
    assert all(Query.parse(example) for example, _ in SYNTAX)


def test_matches_are_found_in_the_text_as_it_is_shown():
    text = "Straße ＡＰＩ blue  Script"
    spans = Query.parse('api "blue script"').spans(text)
    assert sorted(text[start:end] for start, end in spans) == ["blue  Script", "ＡＰＩ"]


def test_a_question_keeps_its_words_and_gives_up_its_filters():
    words, query = split_filters('why -x "Blue" type:bug')
    assert (words, ids(query)) == ('why -x "Blue"', "b")


def test_orders():
    def order(by):
        return "".join(found.id for found in ordered(ENTRIES, by, FACTS.recalls))

    assert order(ListOrder.AGE) == "fcabdeg"
    assert order(ListOrder.RECALLS) == "dcabefg"
    assert order(ListOrder.SIZE)[0] + order(ListOrder.SIZE)[-1] == "dg"


@dataclass(eq=False)
class File:
    name: str
    entries: list
    folded: list


FILES = [
    File(d.name, d.entries, list(map(searched_text, d.entries)))
    for d in (
        document(stamped("abab", "ba ab", "aab", "ab\nb"), "notes/x.md"),
        document(stamped("b"), "notes/abab.md"),
    )
]


@given(st.lists(st.text('ab "-', max_size=3), max_size=5))
def test_the_filter_finds_the_same_as_the_list_command_at_every_key(keys):
    everything = [found for file in FILES for found in file.entries]
    for count in range(len(keys) + 1):
        query = Query.typed("".join(keys[:count]))
        found = [e for entries in match_files(query, FILES, FACTS).values() for e in entries]
        assert found == matching(query, everything, FACTS)


def test_a_longer_word_also_matches_the_name_of_a_file():
    assert len(match_files(Query.typed("ABA"), FILES, FACTS)) == 1
    assert len(match_files(Query.typed("ABAB"), FILES, FACTS)) == 2
