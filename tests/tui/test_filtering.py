from hypothesis import given
from hypothesis import strategies as st

from glmem.tui.contents import File
from glmem.tui.tabs.memory.filtering import Filter
from tests.support.stores import document, stamped

NOTES = [
    document(stamped("abab", "ba ab", "aab"), "notes/x.md"),
    document(stamped("b"), "notes/abab.md"),
]
EVERYTHING = {file: (file.entries, file.folded) for file in (File(d, d.entries) for d in NOTES)}
typed = st.text("ab ", max_size=5)


@given(typed, st.text("ab ", max_size=2))
def test_typing_on_finds_the_same_as_starting_afresh(first, more):
    earlier, later = Filter.parse(first), Filter.parse(first + more)
    candidates = earlier.with_words(EVERYTHING) if later.narrows(earlier) else EVERYTHING
    assert later.with_words(candidates) == later.with_words(EVERYTHING)


def test_a_longer_word_also_matches_the_name_of_a_file():
    assert len(Filter.parse("ABAB").with_words(EVERYTHING)) == 2
    assert not Filter.parse("abab").narrows(Filter.parse("aba"))
