import unicodedata

import pytest

from glmem.text import thesaurus
from glmem.text.terms import terms_of, tokens


def mentioned(text):
    return [text[one.start : one.end] for one in thesaurus.mentions(text, list(tokens(text)))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the currencies of Time-Zones", ["currencies", "Time-Zones"]),
        ("a rate limit", ["rate limit"]),
        ("즉시환불을 해 줘", ["즉시", "환불"]),
        ("뒤로 가기와 뒤로가기", ["뒤로 가기", "뒤로가기"]),
        ("クーポンの文字化け", ["クーポン", "文字化け"]),
        ("ok, try again", []),
        ("고마워 오늘은 여기까지", []),
    ],
)
def test_the_longest_wording_is_found_in_any_form(text, expected):
    assert mentioned(text) == expected


def test_a_meaning_has_every_language():
    (refund,) = thesaurus.mentions("refunds", list(tokens("refunds")))
    terms = {" ".join(one.terms) for meaning in refund.meanings for one in meaning}
    assert {terms_of("reimburse"), "환불", "返金"} <= terms


def test_the_file_is_written_as_it_is_searched():
    text = thesaurus.FILE.read_text(encoding="utf-8")
    for line in (line for line in text.splitlines() if line and line[0] != "#"):
        words = line.split(", ")
        assert line == unicodedata.normalize("NFKC", line.lower())
        assert len(set(words)) == len(words) > 1, line
        assert all(word == word.strip() and "," not in word for word in words), line
