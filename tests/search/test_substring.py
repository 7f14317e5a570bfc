import json
import unicodedata

import pytest

from glmem.store.errors import RefusedError
from tests.support.stores import stamped, write


def lines(recall, query, *paging):
    return [str(line) for line in recall.find_text(query, *paging).lines]


def test_lines_and_names_of_root_note_and_daily_files_match(root, memory, recall):
    memory.add("Global needle.", "global")
    for name in ("daily/2026-06-20.md", "daily/2026-06-21.md", "notes/a.md", "slots/a.md"):
        write(root / name, "x\r\nA NEEDLE, a needle\r\n")
    write(root / "SCRATCHPAD.md", "- [ ] needle")
    write(root / "notes/Needles.md", "")
    assert recall.find_text("Needle").files == ["notes/Needles.md"]
    assert lines(recall, "Needle") == [
        "SCRATCHPAD.md:1: - [ ] needle",
        "notes/a.md:2: A NEEDLE, a needle",
        "daily/2026-06-21.md:2: A NEEDLE, a needle",
        "daily/2026-06-20.md:2: A NEEDLE, a needle",
    ]
    assert lines(recall, "e, a n") == lines(recall, "needle")[1:]
    assert lines(recall, "n.edle") == lines(recall, "x\r\na") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_case_and_composition_do_not_matter_in_any_script(root, recall, encoding):
    decomposed = unicodedata.normalize("NFD", "배포 Café")
    write(root / "MEMORY.md", f"Straße\n{decomposed}\nПРИВЕТ\n설정".encode(encoding))
    assert lines(recall, "배포 CAFÉ") == [f"MEMORY.md:2: {decomposed}"]
    assert lines(recall, "привет") == ["MEMORY.md:3: ПРИВЕТ"]
    assert lines(recall, unicodedata.normalize("NFD", "설정")) == ["MEMORY.md:4: 설정"]


@pytest.mark.parametrize("query", ["api", "テスト", "ﾃﾞｰﾀ", "STRASSE"])
def test_every_substring_search_folds_text_alike(memory, recall, glmem, query):
    text = "ＡＰＩ の ﾃｽﾄ は データ Straße"
    entry = memory.add(text)
    assert [line.text for line in recall.find_text(query).lines] == [text]
    assert [one["id"] for one in json.loads(glmem("list", query, "--json").stdout)] == [entry.id]
    memory.scratchpad.add(text)
    assert memory.scratchpad.set_done(query, True).done
    assert not memory.scratchpad.set_done(query, False).done
    memory.delete(entry)
    assert memory.history.removals(query)


def test_pages_of_results_follow_every_change(root, recall):
    content = [f"line {n} {'Échec' if n % 3 else 'fine'}" for n in range(60)]
    for change in (["échec at last"], ["one", "two"], []):
        content = content + change if change else content[7:]
        write(root / "MEMORY.md", "\n".join(content))
        expected = [f"MEMORY.md:{n}: {t}" for n, t in enumerate(content, 1) if "chec" in t]
        assert lines(recall, "échec", 25) + lines(recall, "échec", 25, 25) == expected
        assert [recall.find_text("échec", 25, skip).more for skip in (0, 25)] == [True, False]
    (root / "MEMORY.md").unlink()
    assert lines(recall, "échec") == []


def test_the_long_term_entries_come_with_their_lines(root, memory, recall):
    write(root / "MEMORY.md", stamped("One.", "Two\nneedle\nneedle.", "Three.", "Needle."))
    assert recall.find_text("needle").entries == memory.entries()[1::2]


@pytest.mark.parametrize("filler", ["a " * 500_000, "ﾃﾞ ß㍿ a " * 2000], ids=["ascii", "folded"])
def test_a_huge_line_is_cut_around_the_match(root, recall, filler):
    write(root / "MEMORY.md", filler + "needle" + " b" * 500_000)
    (line,) = lines(recall, "needle")
    assert "a needle b" in line
    assert len(line) < 2100


def test_an_empty_query_is_refused(recall):
    with pytest.raises(RefusedError, match="empty"):
        recall.find_text(" ")
