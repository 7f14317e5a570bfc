import pytest

from glmem.tui import analysis
from glmem.tui.contents import Reader
from tests.support.stores import stamped, write


def test_the_need_of_a_huge_file_is_estimated_closely(memory, root, monkeypatch):
    write(root / "MEMORY.md", stamped(*(f"Fact {n} " + "word " * (n % 7) for n in range(1500))))
    contents = Reader(memory).rescan()
    exact = analysis.injection_of(memory, contents).needed
    monkeypatch.setattr(analysis, "_COUNTED_UP_TO", 1000)
    estimate = analysis.injection_of(memory, contents).needed
    assert estimate != exact
    assert estimate == pytest.approx(exact, rel=0.1)
