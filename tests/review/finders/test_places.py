"""What structure and stamps say about repeats and conflicts."""

import pytest

from glmem.review import choices
from glmem.review.finding import Kind
from glmem.review.queue import review
from tests.support.stores import stamped, texts, write

SECTION = (
    "## Checkout\n- Traced the wrong totals to rounding on each line of an order.\n"
    "- Asked finance which of the two roundings the invoices need.\n\n"
)


@pytest.mark.parametrize("name", ["MEMORY.md", "notes/a.md", "daily/2026-06-21.md"])
@pytest.mark.parametrize(
    "content",
    [
        "# Live\n## Database\n- Take a backup first.\n# Test\n## Database\n- Take a backup first.",
        "Never do:\n- Force-push to main\n\nAllowed on Fridays:\n- Force-push to main",
        "1. Restart the worker.\n2. Wait a minute.\n3. Restart the worker.",
        "## Bug\n- Title: totals\n- Owner: Dana\n\n## Bug\n- Title: avatars\n- Owner: Dana",
        "Build it.\n\n```\nmake\n```\n\nEdit it, then again.\n\n```\nmake\n```",
        "- We support Node 18.\n- We support Node 20.",
        "- Squash commits.\n- Never squash commits.",
    ],
)
def test_another_place_a_step_or_a_sibling_is_another_statement(memory, root, name, content):
    write(root / name, content)
    assert review(memory) == []
    assert choices.exact_duplicates(memory.entries()).entries == ()


@pytest.mark.parametrize(
    ("name", "content", "removed"),
    [
        ("MEMORY.md", "## Style\n- Be brief.\n- Use tabs.\n\n## Style\n- Be brief.", 1),
        ("notes/a.md", "## Style\n- Be brief.\n- Use tabs.\n- Be brief.", 1),
        ("daily/2026-06-21.md", SECTION * 2, 2),
    ],
)
def test_the_same_words_in_the_same_place_are_copies(memory, root, name, content, removed):
    write(root / name, content)
    assert [finding.kind for finding in review(memory)] == [Kind.DUPLICATE] * removed
    assert len(choices.exact_duplicates(memory.entries()).apply(memory)) == removed
    assert review(memory) == []


def test_each_note_is_a_place_of_its_own(memory):
    for name in ("cart", "search"):
        memory.add("Owned by the web team.", file=f"notes/{name}.md")
    assert review(memory) == []


@pytest.mark.parametrize(
    "pair",
    [
        ("The rate limit was raised.", "The rate limit was lowered."),
        ("The queue moved to Redis.", "The queue moved from Redis."),
        ("큐를 Redis로 옮겼다.", "큐를 Redis에서 옮겼다."),
        ("キューを Redis に移した。", "キューを Redis から移した。"),
        ("The build does not always pass.", "The build never pass."),
        ("Copy with cp -r.", "Copy with cp -R."),
        ("Deployed the fix to staging.", "Deploy the fix to staging."),
        ("Keep it < 5.", "Keep it > 5."),
    ],
)
def test_one_word_that_matters_is_no_duplicate(memory, root, pair):
    write(root / "MEMORY.md", stamped(*pair))
    assert Kind.DUPLICATE not in [finding.kind for finding in review(memory)]


def test_private_and_shared_memory_can_conflict_in_one_place(memory, root):
    write(root / "MEMORY.md", "## Web\n- The port is 80.\n\n## Jobs\n- The port is 81.")
    write(root / "MEMORY.local.md", "## Web\n- The port is 8080.")
    (finding,) = review(memory)
    assert set(texts(finding.entries)) == {"- The port is 80.", "- The port is 8080."}


def test_many_values_are_a_series_and_no_conflict(memory, root):
    write(root / "MEMORY.md", stamped(*(f"The latest build is {n}." for n in range(3))))
    assert [len(finding.entries) for finding in review(memory)] == [3]
    memory.add("The latest build is 3.")
    assert review(memory) == []
