"""Hypothesis strategies for text that looks like memory, the awkward kinds included."""

from hypothesis import strategies as st

from tests.support.stores import stamp

LINES = [
    *("", "", " ", "alpha", "beta  ", "한글", "e\u0301", "# Title", "## Sub", "---", "==="),
    *("- item", "  - nested", "1. one", "- [ ] task", "  * [X] done", "```", "~~~", "    code"),
    *(stamp(0), stamp(0), stamp(1), stamp(2, "human"), stamp(3) + " tail", "\\" + stamp(4)),
    *("a <!-- glmem pinned -->", "<!-- cues: a, b -->", "Never:", "§", "<!--", "-->", "| a |"),
    *("<!-- glmem type=bug pinned -->", "<!-- note -->", "a\u2028b", "x" * 1100, "\x1b[31m"),
]
lines = st.sampled_from(LINES)
contents = st.builds(
    lambda pairs, last: ("".join(line + end for line, end in pairs) + last).encode(),
    st.lists(st.tuples(lines, st.sampled_from(["\n", "\n", "\n\n", "\r\n"])), max_size=14),
    lines,
)
written = (
    st.lists(lines.filter(lambda line: len(line) < 100), min_size=1, max_size=5)
    .map("\n".join)
    .filter(str.strip)
)
