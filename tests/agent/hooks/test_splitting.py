from glmem.agent.hooks.hook import split
from glmem.context.snapshot import build_context
from tests.support.stores import stamped, write


def units(text):
    return len(text.encode("utf-16-le")) // 2


def test_no_entry_is_cut_and_each_part_opens_and_closes_its_sections(memory, root):
    facts = [f"Fact {n} 😀😀😀:\nthe second line of fact {n}." for n in range(200)]
    write(root / "MEMORY.md", stamped(*facts))
    memory.add("Use pnpm.", "global")
    parts = split(build_context(memory).text, 2000)
    assert len(parts) > 4
    assert max(map(units, parts)) <= 2000
    assert {sum(part.count(fact) for part in parts) for fact in (*facts, "Use pnpm.")} == {1}
    for part in parts:
        assert part.startswith("<glmem-")
        assert part.count("<glmem-") == part.count("</glmem-")


def test_a_document_that_is_cut_keeps_its_headings_and_lead_in_in_every_part(memory, root):
    never = [f"- Drop table number {n}" for n in range(200)]
    steps = [f"{n}. Step number {n} of the release" for n in range(1, 20)]
    lines = ["# Production", "## Database", "Never do these:", *never, "", "## Release", *steps]
    write(root / "MEMORY.md", "\n".join(lines))
    parts = split(build_context(memory).text, 2000)
    holding = [part for part in parts if "Drop table" in part]
    assert len(holding) > 2
    for part in holding:
        above = part.partition("- Drop table")[0]
        assert all(line in above for line in lines[:3])
    assert [line for part in parts for line in part.split("\n") if "Drop" in line] == never
    assert any("\n".join(["## Release", *steps]) in part for part in parts)


def test_even_one_huge_line_is_brought_under_the_limit():
    parts = split(f"<glmem-local>\nNotes.\n[undated] {'😀' * 5000}\n</glmem-local>", 2000)
    assert max(map(units, parts)) <= 2000
    assert "".join(parts).count("😀") == 5000
