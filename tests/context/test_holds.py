"""Which commands an entry holds, and when it holds none."""

import re

import pytest

from glmem.context.feed import AppendOnly, Feed
from glmem.context.gate import CommandGate, names
from glmem.context.holds import CommandRules
from glmem.store.memory import Memory
from glmem.text.shell import simple_commands
from tests.support.stores import stamped, write

RULE = "Never publish from a laptop."


@pytest.mark.parametrize(
    ("item", "line", "is_named"),
    [
        ("npm publish", "npm ci && CI=1 /usr/bin/npm publish --tag next | tail", True),
        ("`npm publish`", "npm -w web publish", True),
        ("twine upload", "python -m twine upload dist/*", True),
        ("uv run pytest", "uv run pytest -q", True),
        ("git push --force", "git -C web push origin main --force", True),
        ("rm -r", "sudo rm -fr build", True),
        ("rm -rf", "rm -r -f build", True),
        ("./scripts/배포.sh", "bash scripts/배포.sh prod", True),
        ("cargo publish", "cargo +stable publish", True),
        ("git push --force", "git push -uf origin main", True),
        ("git clean -fdx", "git clean -ffdxq", True),
        ("Remove-Item -Recurse", "remove-item build -recurse", True),
        ("terraform apply -auto-approve", "terraform apply --auto-approve", True),
        ("make\u3000公開", "make ENV=prod 公開", True),
        ("prisma migrate", "yarn prisma migrate dev", True),
        ("python manage.py migrate", "python3 manage.py migrate", True),
        ("manage.py migrate", "python manage.py migrate", True),
        ("./env.sh", "source env.sh", True),
        ("find -delete", "find . -type d -mindepth 1 -ls", False),
        ("git push --force", "git push --force-with-lease", False),
        ("npm publish", "npm publisher; npm run publish; pnpm publish", False),
        ("npm publish", "grep 'npm publish' README.md; echo npm publish", False),
        ("git push", "git stash push; git commit -m push", False),
        ("git push --force", "git push; git fetch --force", False),
        ("# a comment", "ls", False),
    ],
)
def test_an_item_names_the_commands_that_begin_so(item, line, is_named):
    assert names(item, simple_commands(line)) == is_named
    (gate := CommandGate({}, [])).add(item)
    assert not (is_named and gate.lets_pass(line))


@pytest.fixture(params=[None, AppendOnly()], ids=["pi", "hooks"])
def feed(request, agent):
    (feed := Feed(agent, append_only=request.param, mark="first")).deliver()
    return feed


def given(feed, memory, line="npm publish", reply=""):
    """None if the line may run."""
    is_held, updates = feed.hold("call", line, CommandRules.read(memory), reply)
    return "\n".join(update.text for update in updates) if is_held else None


def test_an_entry_holds_once_wherever_it_moves_and_again_when_it_is_edited(feed, memory):
    entry = memory.add(RULE, before="npm publish, twine upload")
    assert RULE in given(feed, memory, reply="1")
    assert given(feed, memory, "twine upload", reply="1") == ""
    (entry,) = memory.archive(entry)
    assert given(feed, memory, reply="2") is None
    memory.edit(entry, "Publish only with a tag.")
    assert "only with a tag" in given(feed, memory)


def test_it_holds_again_once_the_model_has_lost_it(feed, memory):
    memory.add(RULE, file="notes/a.md", before="npm publish")
    feed.go_to("second")
    assert RULE in given(feed, memory)
    feed.go_to("third", dropped={"second"})
    assert RULE in given(feed, memory)
    feed.renew()
    assert RULE in given(feed, memory)


def test_a_rule_that_a_later_entry_overrules_comes_with_it(feed, memory, root):
    old = "<!-- before: npm publish -->\nReleases are published with Lerna."
    write(root / "notes/a.md", stamped(old))
    memory.add("Replaced Lerna with Changesets for releases.", file="notes/b.md")
    assert re.findall("perhaps outdated|with Lerna|Changesets", given(feed, memory)) == [
        "perhaps outdated",
        "with Lerna",
        "Changesets",
    ]


def test_a_store_whose_flag_is_off_holds_nothing(feed, memory):
    memory.add(RULE, before="npm publish")
    memory.add("Sign what you publish.", "global", before="npm publish")
    memory.set_injection({"local": False})
    assert (RULE in (text := given(feed, memory)), "Sign what" in text) == (False, True)
    assert given(feed, memory) is None


def test_a_store_that_came_with_a_repository_holds_nothing(git, root, home):
    write(root / "MEMORY.md", f"- {RULE} <!-- before: npm publish -->")
    git("add", "-f", ".")
    git("commit", "-m", "Start")
    git("clone", ".", str(home / "cloned"))
    with Memory(home / "cloned") as memory:
        assert len(CommandRules.read(memory).entries) == 1
        assert given(Feed(memory), memory) is None


def test_many_long_rules_fit_a_hook_and_the_repeat_still_goes_through(feed, memory, root):
    texts = (f"<!-- before: make -->\nRule {n}. {'Be careful. ' * 100}" for n in range(30))
    write(root / "notes/a.md", stamped(*texts))
    assert (len(text := given(feed, memory, "make")) < 9000, "Left out" in text) == (True, True)
    assert given(feed, memory, "make") is None
