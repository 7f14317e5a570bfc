"""An entry is never told without the one that overrules it, and general entries come first."""

import pytest

from glmem.context.feed import Feed
from glmem.context.snapshot import build_context
from glmem.query.archiving import archive_plan
from glmem.query.language import Facts, Query
from glmem.query.matching import matching
from glmem.review import choices
from glmem.review.finding import Kind
from glmem.review.overruled import Overrulings
from glmem.review.queue import review
from glmem.search.recall import Recall
from tests.support.stores import document, stamped, texts, write

OLD, NEW = "Background jobs run on BullMQ.", "Replaced BullMQ with pg-boss."
FILLERS = [f"Region {n} keeps its {n} settings in a file of its own." for n in range(60)]
MARCH, MAY = "2026-03-01", "2026-05-01"


def saved(*texts_and_days):
    return "\n\n".join(stamped(text, day=day) for text, day in texts_and_days)


def pairs(*documents):
    entries = [entry for one in documents for entry in one.entries]
    overrulings = Overrulings(entries)
    return [(old.text, new.text) for old in entries if (new := overrulings.of(old))]


def find(memory, text):
    return next(entry for entry in memory.entries() if entry.text == text)


def told(memory, budget=None):
    return [
        text for text in texts(build_context(memory, at_most=budget).entries) if text in (OLD, NEW)
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (OLD, NEW),
        ("Python dependencies are managed with Poetry.", "Poetry is gone, we use uv."),
        ("A trip ends after 5 minutes of ignition off.", "Correction: trips end after 10 minutes."),
        ("The staging database is on port 5432.", "The staging database is on port 6543."),
        ("Access tokens last 15 minutes.", "Access tokens last 1 hour."),
        ("The nightly backup starts at 01:00.", "The nightly backup starts at 03:30."),
        ("Strict mode is on in the compiler.", "Strict mode is off in the compiler."),
        ("Guests can check out.", "Guests cannot check out."),
        ("The cache is shared.", "The cache isn’t shared."),
        ("주석을 번역합니다.", "주석은 번역하지 않습니다."),
        ("We squash merge commits.", "We never squash merge commits."),
        ("Redis is used for locks.", "Redis is no longer used for locks."),
        ("Flutter 상태 관리는 GetX.", "GetX는 더 이상 쓰지 않는다."),
        ("주석을 번역한다.", "주석은 번역하지 않는다."),
        ("請求書はメールで送信する。", "請求書のメール送信は廃止した。"),
        ("We use Jest for unit tests.", "Unit tests use Vitest instead of Jest."),
        ("CI runs on Travis.", "CI runs on GitHub Actions (previously Travis)."),
        ("Assets are bundled with webpack.", "webpack was replaced by vite."),
        ("Search uses Elasticsearch.", "We got rid of Elasticsearch; search uses Postgres."),
        ("테스트는 Jest로 실행한다.", "테스트는 Jest 대신 Vitest로 실행한다."),
        ("캐시는 Redis를 사용한다.", "Redis를 제거했다. 캐시는 메모리에 둔다."),
        ("キャッシュはRedisを使う。", "キャッシュをRedisからMemcachedに切り替えた。"),
        ("キャッシュはRedisを使う。", "Redisはもう使わない。"),
    ],
)
def test_a_later_entry_overrules_an_earlier_one(old, new):
    assert pairs(document(saved((new, MAY), (old, MARCH)))) == [(old, new)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (NEW, "BullMQ retries have a jittered backoff."),
        ("Session cache entries last 30 minutes.", "Product cache entries now last 10 minutes."),
        ("An event goes out when an item is added.", "An event goes out when an item is removed."),
        ("Stripe keeps its fee on refunds.", "Stripe webhooks now arrive on /hooks/pay."),
        ("## Staging\n\nThe API port is 8000.", "## Production\n\nThe API port is now 9100."),
        ("We use Redis for locks.", "We now use Redis for locks."),
        ("Redis holds the sessions.", "Rate limits are kept in Postgres instead of Redis."),
        ("Use pnpm, never npm.", "Use pnpm instead of npm in Docker too."),
        ("Jobs run on BullMQ.", "BullMQ jobs are removed after 7 days."),
        ("Jobs run on BullMQ.", "BullMQ now has a dashboard."),
    ],
)
def test_a_neighbour_or_a_repeat_overrules_nothing(first, second):
    assert pairs(document(saved((first, MARCH), (second, MAY)))) == []


def test_it_holds_only_between_entries_saved_at_different_times():
    old, new = "- The API port is 8000.", "- The API port is now 9100."
    assert pairs(document(f"{old}\n{new}\n")) == []
    assert pairs(document(old), document(new, f"daily/{MAY}.md")) == []
    assert pairs(document(f"## {MAY}\n\n{new}\n\n## {MARCH}\n\n{old}\n")) == [(old, new)]
    assert pairs(document(old, f"daily/{MARCH}.md"), document(new, f"daily/{MAY}.md")) == [
        (old, new)
    ]
    assert pairs(document(f"{old}\n\n{stamped(new)}")) == [(old, new)]


@pytest.mark.parametrize("tag", ["human", "019ee9a1"])
@pytest.mark.parametrize("file", ["MEMORY.md", "notes/archive.md", f"daily/{MAY}.md"])
def test_no_budget_tells_an_entry_without_its_correction(memory, root, tag, file):
    write(root / file, stamped(NEW, day=MAY))
    write(root / memory.daily(), stamped("Worked on the cart."))
    rest = stamped(NEW, day=MAY) if file == "MEMORY.md" else ""
    write(
        root / "MEMORY.md", f"{stamped(OLD, tag=tag, day=MARCH)}\n\n{rest}\n\n{stamped(*FILLERS)}"
    )
    contexts = [build_context(memory, at_most=n) for n in (*range(200, 330, 4), 8000)]
    states = {(OLD in c.text, NEW in c.text) for c in contexts}
    assert states - {(False, False)} == {(False, True), (True, True)}
    assert f"[{MARCH}, perhaps outdated: see {MAY}] {OLD}" in contexts[-1].text
    assert contexts[-1].long_term_left_out == 0


@pytest.mark.parametrize("moved", [0, 1])
@pytest.mark.parametrize(
    "content",
    [
        f"The proxy is on 8471.\n\n{stamped('The proxy is on 9471.')}",
        f"## {MARCH}\n\n- The proxy is on 8471.\n\n## {MAY}\n\n- The proxy is on 9471.\n",
        f"# Ports\n\n- The proxy is on 8471.\n\n{stamped('The proxy is now on 9471, not 8471.')}",
    ],
)
def test_archiving_unstamped_text_does_not_turn_the_pair_round(memory, root, content, moved):
    write(root / "MEMORY.md", content)
    memory.archive(memory.entries()[moved])
    ((old, new),) = pairs(*memory.documents())
    assert ("9471" in old, "9471" in new) == (False, True)


def test_a_correction_that_is_too_large_keeps_the_older_entry_out(memory, root):
    write(root / "MEMORY.md", saved((OLD, MARCH), (f"{NEW} {'Details. ' * 200}", MAY)))
    assert build_context(memory, at_most=400).entries == []


def test_a_part_is_labelled_where_it_stands(memory, root):
    write(
        root / "MEMORY.md", f"# Jobs\n\n- {OLD}\n- Keep payloads small.\n\n{stamped(NEW, day=MAY)}"
    )
    assert f"[perhaps outdated: see {MAY}] - {OLD}" in build_context(memory).text


def test_a_strangers_store_overrules_nothing_of_the_users(memory, root):
    write(memory.global_store.root / "MEMORY.md", stamped(OLD, day=MARCH))
    write(root / "MEMORY.md", stamped(NEW, day=MAY))
    assert "outdated" in build_context(memory).text
    memory.trust.revoke(memory.actor)
    assert "outdated" not in build_context(memory).text


def test_review_keeps_the_later_and_the_archive_takes_the_older_first(memory, root):
    write(root / "MEMORY.md", f"{saved((OLD, MARCH), (NEW, MAY))}\n\n{stamped(*FILLERS)}")
    memory.set_project_settings({"budget": 400})
    context = build_context(memory)
    facts = Facts.of(memory, context)
    assert texts(matching(Query.parse("is:overruled"), memory.entries(), facts)) == [OLD]
    order = [candidate.entry.text for candidate in archive_plan(context, facts).candidates]
    assert order[0] == OLD
    assert set(order[-len(context.entries) :]) == set(texts(context.entries))
    (finding,) = review(memory, context.review_budget())
    assert (finding.kind, texts(finding.entries)) == (Kind.OVERRULED, [OLD, NEW])
    choices.keep(memory, finding, finding.entries[1])
    assert told(memory, 8000) == [NEW]


@pytest.mark.parametrize(
    ("old", "new", "day", "kind"),
    [
        (OLD, NEW, MAY, Kind.OVERRULED),
        ("The proxy listens on 8471.", "The proxy listens on 9471.", MAY, Kind.OVERRULED),
        ("The proxy listens on 8471.", "The proxy now listens on 9471.", MARCH, Kind.CONFLICT),
    ],
)
def test_dismissing_ends_the_relation(memory, root, old, new, day, kind):
    write(root / "MEMORY.md", saved((old, MARCH), (new, day)))
    assert "outdated" in build_context(memory).text
    (finding,) = review(memory)
    assert finding.kind is kind
    choices.dismiss(memory, finding)
    if kind is Kind.OVERRULED:
        memory.archive(find(memory, new))
    assert ("outdated" in build_context(memory).text, review(memory)) == (False, [])


@pytest.mark.parametrize("has_types", [True, False])
def test_general_entries_and_the_newest_come_before_those_with_a_handle(memory, root, has_types):
    handles = [f"In src/cart/line{n}.ts the total is rounded {n} times." for n in range(120)]
    general = ["No floats for money, anywhere.", "The user prefers short answers."]
    content = stamped(*handles[:80], *general, *handles[80:], "Icons are 16px.")
    if has_types:
        content = content.replace("-->\nIn src", "-->\n<!-- glmem type=bug -->\nIn src")
    write(root / "MEMORY.md", content)
    found = texts(build_context(memory, at_most=500).entries)
    assert {*general, "Icons are 16px."} <= set(found)
    assert len(found) < 25


def test_a_rule_that_was_learnt_late_comes_before_older_details(memory, root):
    rules = ["Keep business logic out of the views.", "금액은 정수로 쓸 것."]
    details = [f"The icon of panel {n} is {n}px wide." for n in range(100)]
    write(root / "MEMORY.md", stamped(*details[:55], *rules, *details[55:]))
    assert set(rules) <= set(texts(build_context(memory, at_most=400).entries))


def test_what_was_just_saved_is_told_beside_a_document_that_fills_the_budget(memory, agent, root):
    write(root / "MEMORY.md", "".join(f"- {text}\n" for text in FILLERS))
    agent.add("Icons are 16px.")
    context = build_context(memory, at_most=500)
    assert texts(context.entries)[-2:] == [f"- {FILLERS[-1]}", "Icons are 16px."]
    assert context.crowded_out


def test_an_update_brings_the_correction_of_an_entry_that_comes_back(memory, root):
    write(root / "notes/archive.md", saved((OLD, MARCH), (NEW, MAY)))
    feed = Feed(memory)
    feed.deliver()
    memory.move(find(memory, OLD), scope="local")
    feed.catch_up(set(), set())
    (news,) = feed.deliver()
    assert texts(news.entries) == [OLD, NEW]
    assert f"perhaps outdated: see {MAY}] {OLD}" in news.text


def test_recall_and_search_give_the_whole_chain_the_latest_first(memory, root):
    latest = "Replaced pg-boss with Graphile Worker."
    write(root / "notes/jobs.md", saved((OLD, MARCH), (NEW, MAY), (latest, "2026-06-01")))
    with Recall(memory) as recall:
        recall.sync()
        hits = recall.search("background", 3).hits
        assert texts(hit.entry for hit in hits) == [latest, NEW, OLD]
        assert [hit.entry.text for hit in recall.search("background", 1).hits] == [latest]
        _, update = Feed(memory, recall=lambda: recall).deliver("background jobs run on what")
        assert texts(update.entries) == [latest, NEW, OLD]
        assert update.text.count("perhaps outdated") == 2


def test_a_search_of_one_store_or_type_brings_the_correction_from_any(memory, root):
    write(root / "MEMORY.md", saved((OLD, MARCH)))
    write(memory.global_store.root / "MEMORY.md", saved((NEW, MAY)))
    memory.set_type(find(memory, OLD), type="architecture")
    with Recall(memory) as recall:
        recall.sync()
        hits = recall.search("background", type="architecture", scope="local").hits
    assert texts(hit.entry for hit in hits) == [NEW, OLD]
