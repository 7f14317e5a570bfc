"""What an overwrite writes back unchanged keeps all that the agent was not shown of it."""

import pytest

from glmem.agent import registry
from glmem.agent.session import Session
from glmem.inbox.accept import accept
from glmem.store.proposals import Proposals
from glmem.store.settings.user import set_option
from tests.support.stores import texts, write

RULE = (
    "<!-- 2026-03-01 10:00:00 [human] -->\n<!-- glmem type=decision -->\n"
    "<!-- cues: ship, release -->\nNever publish from a laptop.\n<!-- why: ticket 4411 -->"
)
STEPS = "<!-- 2026-03-02 10:00:00 [019ee9a1] -->\nTo deploy:\n\n- build\n- upload\n\n<!-- slow -->"
STALE = "<!-- 2026-03-03 10:00:00 [019ee9a1] -->\nUse npm."
FILE = "\n\n".join([RULE, STEPS, STALE])


def overwrite(agent, content):
    session = Session(agent)
    session.saw(agent.entries())
    call = {"target": "long_term", "mode": "overwrite", "content": content}
    reply = registry.call(session, "write_local_memory", call)
    assert not reply.error, reply.text
    return agent.read("local").text


@pytest.mark.parametrize(
    "content",
    [
        "Never publish from a laptop.\n\nTo deploy:\n- build\n- upload\n\nUse pnpm.",
        "- Never publish from a laptop.\n- To deploy:\n  - build\n  - upload\n- Use pnpm.",
        "[2026-03-01, decision] Never publish from a laptop.\n\n"
        "[2026-03-02] To deploy:\n\n- build\n- upload\n\n[2026-03-03] Use pnpm.",
        FILE.replace("Use npm.", "Use pnpm."),
    ],
    ids=["paragraphs", "a list", "as in the snapshot", "as in the file"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_entries_written_back_keep_their_bytes(agent, root, content, newline):
    write(root / "MEMORY.md", FILE.replace("\n", newline).encode())
    assert overwrite(agent, content).startswith(f"{RULE}\n\n{STEPS}\n\n<!-- ")
    assert [text[-9:] for text in texts(agent.entries())[2:]] == ["Use pnpm."]


def test_the_order_is_that_of_the_new_text_and_a_pinned_entry_is_not_doubled(agent, root):
    write(root / "MEMORY.md", f"{RULE.replace('decision', 'decision pinned')}\n\n{STALE}")
    overwrite(agent, "# Memory\n\nNever publish from a laptop.\n\nFirst.\n\nUse npm.")
    first, new, last = agent.entries()
    assert (first.pinned, new.text, last.time) == (
        True,
        "# Memory\n\nFirst.",
        "2026-03-03T10:00:00Z",
    )


def test_under_a_new_heading_an_entry_keeps_its_marks_and_comments(agent, root):
    write(root / "MEMORY.md", FILE)
    overwrite(agent, "## Releases\n\n- Never publish from a laptop.\n- Tag first.")
    rule, tag = agent.entries()
    assert (rule.heading, rule.type, rule.cues) == ("Releases", "decision", ("ship", "release"))
    assert "ticket 4411" in rule.text
    assert (tag.type, tag.cues) == (None, ())


@pytest.mark.parametrize(
    "content",
    [
        "```\nif x:\n    go()\n```",
        "```\nif x:\ngo()\n```\n<!-- new -->",
        "No:\n\n```\nif x:\ngo()\n```",
    ],
)
def test_a_change_of_indent_comment_or_lead_in_is_made(agent, root, content):
    write(root / "MEMORY.md", STALE.replace("Use npm.", "```\nif x:\ngo()\n```"))
    written = overwrite(agent, content)
    assert all(line in written.split("\n") for line in content.split("\n"))


def test_an_overwrite_that_waited_keeps_them_too(memory, agent, root):
    write(root / "MEMORY.md", FILE)
    set_option(memory.dirs, "approve", "all")
    assert overwrite(agent, "Never publish from a laptop.\n\nUse pnpm.") == FILE
    accept(memory, Proposals(memory).undecided())
    assert memory.read("local").text.startswith(RULE)
    assert texts(memory.entries())[1:] == ["Use pnpm."]


def test_front_matter_that_is_written_back_stays_on_top_once(agent, root):
    head = "---\nname: deploys \n---\n"
    write(root / "MEMORY.md", f"{head}Typed by hand.\n")
    assert overwrite(agent, f"{head}Typed by hand.") == f"{head}Typed by hand.\n"
    assert overwrite(agent, f"{head}Reworded.").count("name: deploys") == 1
    assert texts(agent.entries()) == ["Reworded."]
