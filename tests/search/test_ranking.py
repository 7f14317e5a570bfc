import unicodedata

import pytest

from glmem.search.ranking import match_spans, matching_passage
from glmem.store.errors import RefusedError
from glmem.text.english import stem
from tests.support.stores import stamp, stamped, write

QUERIES = {
    "We cached the rendered invoices in Redis.": ["Why are we caching an invoice?"],
    "getUserById throws on a deleted account.": ["getUserById", "get_user_by_id", "getuserbyid"],
    "To get a user, go by the id of the user.": [],
    "POL-358 is the rounding ticket.": ["POL-358", "pol-358"],
    "POL-999 took 358 ms, POL-1 took 358 too.": [],
    "Run the a/b experiment weekly.": ["a/b", '"A/B"', "NOT (experiment*"],
    "Plan b is a fallback.": [],
    "The engine is written in C++.": ["c++"],
    "The launcher is written in C#.": ["C#"],
    "Prefer ?? to || for defaults (€).": ["??", "€"],
    "Orders live in PostgreSQL.": ["postgres", "ＰＯＳＴＧＲＥＳＱＬ"],
    "Commit 3fa9c1b2e7 moved us to utf8mb4.": ["3fa9c1b", "utf8"],
    "The café menu is naïve.": ["cafe", "NAÏVE"],
    "테스트는 vitest를 사용한다.": ["테스트", "테스트를 어떻게 하나요", "vitest", "사용했다"],
    "배포는 금요일에 하지 않는다.": ["배포", "금요일의 배포가"],
    "서명 키는 금고에 있다.": ["키", "키를"],
    "검색이 깨져서 인덱스를 고쳤다.": ["깨진", "고치면", "왜 깨졌나요"],
    "큐랑 락을 막았다.": ["큐", "락보다", "막는"],
    "Scripts start with #!/bin/sh, as in std::*.": ["#!", "::"],
    "Compare with == here…": ["==", "…"],
    "Compare with === there.": ["==="],
    "응답속도가 느리다.": ["속도"],
    "データベースの設定は環境変数に保存する。": ["設定", "設定はどこに保存しますか", "ﾃﾞｰﾀﾍﾞｰｽ"],
    "鍵は金庫にある。": ["鍵", "鍵を"],
    "我们使用缓存来加速查询。": ["缓存", "为什么用缓存"],
    "Сборка идёт ночью.": ["СБОРКА"],
}


def test_words_code_and_other_scripts_find_their_entry_first(root, found):
    blocks = [f"{stamp(n, f'{n:08}')}\n{text}" for n, text in enumerate(QUERIES)]
    write(root / "MEMORY.md", unicodedata.normalize("NFD", "\n\n".join(blocks)))
    expected = {query: [text] for text, queries in QUERIES.items() for query in queries}
    assert {query: found(query)[:1] for query in expected} == expected


FORMS = """cache caches cached caching, query queries queried querying, run runs running ran,
    migrate migrated migration migrations, deploy deploys deployed deployment, key keys, id ids,
    name names named naming, fix fixes fixed, class classes, add adds added adding, api apis,
    try tries tried trying, configure configured configuration, embed embeds embedded embedding,
    authenticate authenticated authentication, use uses used using, status statuses, gpu gpus,
    notify notified notification, create created creation, optimize optimized optimization,
    cancel cancelled canceled, compatible compatibility, depend dependency dependencies,
    signal signals, sign signed, format formatted, form forms, portal, port, state, statement"""


def test_the_forms_of_a_word_share_a_stem_that_no_other_word_has():
    stems = [{stem(form) for form in forms.split()} for forms in FORMS.split(",")]
    assert [found for found in stems if len(found) > 1] == []
    assert len(set().union(*stems)) == len(stems)


def test_a_word_does_not_match_another_that_shares_a_character(root, found):
    write(root / "MEMORY.md", "- 京都で決定した。\n- 결제 경고 금지\n- It has a port.")
    assert found("東京 設定 결과 경로 금고 경기 portal") == []


def test_no_query_is_syntax(memory, found):
    memory.add("Nothing of the sort.")
    for query in (
        '"',
        "a AND",
        "NEAR(x y)",
        "terms:x",
        "-x^",
        "\0",
        "\udcff",
        "_lasting",
        "y " * 9999,
    ):
        assert found(query) == []


@pytest.mark.parametrize(
    "arguments", [{"query": " "}, {"limit": 0}, {"type": "poem"}, {"scope": "cosmic"}]
)
def test_a_bad_request_is_refused(recall, arguments):
    with pytest.raises(RefusedError):
        recall.search(**{"query": "x"} | arguments)


def test_an_entry_that_only_stands_beside_a_match_is_no_hit(root, recall):
    weak = "A long aside that only mentions the deadlock once. " + "More filler here. " * 30
    write(root / "daily/2026-06-21.md", stamped("Before.", "Zebra deadlock, zebra.", "After."))
    write(root / "daily/2026-06-22.md", f"{stamp(0, 'aa')}\n{weak}\n\n{stamp(1, 'bb')}\nOther.")
    hits = recall.search("zebra deadlock").hits
    assert [hit.entry.text[:6] for hit in hits] == ["Zebra ", "A long"]


def test_another_wording_is_found_after_the_word_itself(root, found):
    own, korean, other = (
        "A refund takes five days.",
        "환불은 관리자만 한다.",
        "Give the money back.",
    )
    write(root / "MEMORY.md", stamped(korean, own, "The money goes back and forth.", other))
    assert found("refund")[0] == own
    assert sorted(found("refund")[1:]) == [other, korean]
    assert found("환불을 어떻게")[0] == korean
    assert own in found("返金")
    assert [korean[a:b] for a, b in match_spans(korean, "refund")] == ["환불"]


@pytest.mark.parametrize(
    "typed", ["kuberentes", "Kubernets", "kubernnetes", "kubermetes", "ukbernetes", "migartions"]
)
def test_a_long_word_that_no_entry_has_finds_the_one_a_typing_mistake_away(root, found, typed):
    text = "The Kubernetes migration is done."
    write(root / "MEMORY.md", stamped(text, "Uptime is measured hourly."))
    assert found(typed) == [text]
    assert [text[a:b] for a, b in match_spans(text, typed)] in (["Kubernetes"], ["migration"])


def test_a_short_code_finds_what_it_stands_for_and_not_its_digit(root, found):
    cluster, bucket = "Deploys go to Kubernetes.", "Scans are in S3."
    write(root / "MEMORY.md", stamped(cluster, bucket, "Retry 3 times, for 8 seconds."))
    assert (found("k8s"), found("s3")) == ([cluster], [bucket])


def test_a_word_that_is_there_or_short_or_far_off_is_not_corrected(root, found):
    write(root / "MEMORY.md", stamped("Link OpenSSH.", "Uptime of the sprint.", "Link OpenSSL."))
    assert found("openssl") == ["Link OpenSSL."]
    assert found("spring") == found("ultimately") == found("opnesss") == []


def test_a_neighbour_lifts_a_partial_match_but_not_past_a_full_one(root, found):
    full = "The importer has a timeout. " + "Much else is said. " * 6
    write(root / "daily/2026-06-20.md", stamped("Importer rewritten.", "Timeout raised."))
    write(root / "daily/2026-06-21.md", stamped("Timeout lowered.", day="2026-06-22"))
    assert found("importer timeout")[-1] == "Timeout lowered."
    write(root / "daily/2026-06-19.md", stamped(full))
    assert found("importer timeout")[0] == full.strip()


def test_a_date_in_the_query_prefers_entries_of_that_time(root, found):
    for day in ("2026-03-03", "2026-05-20", "2026-07-01"):
        write(root / f"daily/{day}.md", stamped(f"Released build {day[5:7]}x.", day=day))
    assert found("released")[0] == "Released build 07x."
    for when in ("on 2026-05-20", "in May", "on May 20, 2026", "20 May", "5월 20일", "2026年5月"):
        assert found(f"what was released {when}")[0] == "Released build 05x.", when


def test_headings_note_names_and_labels_count(root, found):
    write(root / "notes/kafka.md", "# Retention\n\n- Seven days.")
    write(root / "MEMORY.md", stamped("auth: tokens last an hour.", "Tokens for auth rotate."))
    assert found("kafka") == found("retention") == ["- Seven days."]
    assert found("auth tokens")[0].startswith("auth:")


def test_type_and_scope_narrow_the_search(memory, found):
    memory.add("Tabs break the parser.", type="bug")
    memory.add("Tabs, never spaces.", "global", type="preference")
    assert len(found("tabs")) == 2
    assert found("tabs", type="Bugs") == found("tabs", scope="local") == ["Tabs break the parser."]
    assert found("tabs", type="bug", scope="global") == []


def test_among_hundreds_of_matches_the_best_old_entry_is_found(root, found):
    old = {
        "worker queue": "The worker and the queue.",
        "worker cron redis": "Long ago, " * 9 + "the worker ran cron on Redis.",
        "nightly cron queue redis": "Long ago, " * 9 + "cron kept its queue in Redis.",
        "worker disk": "The worker's disk.",
    }
    for day, text in enumerate(old.values(), 1):
        write(root / f"daily/2020-01-0{day}.md", stamped(text))
    topics = ["worker disk"] * 4 + ["queue", "cron"] * 3 + ["redis worker"] * 2 + ["nightly"]
    logs = (f"{topic} ran" + " and ran" * 8 for topic in topics * 60)
    write(root / "daily/2026-06-21.md", "\n".join(f"- {line}" for line in logs))
    assert {query: found(query)[0] for query in old} == old


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("The caches were cached.", "the caching", ["caches", "cached"]),
        ("Call getUserById now", "user", ["User"]),
        ("See POL-358.", "pol-358", ["POL-358"]),
        ("테스트는 vitest를 쓴다", "테스트를", ["테스트"]),
        (
            "ﬁne cafe\u0301 \u1107\u1162\u1111\u1169는",
            "café 배포",
            ["cafe\u0301", "\u1107\u1162\u1111\u1169"],
        ),
        ("環境変数の設定", "設定", ["設定"]),
        ("costs 5 €", "€", ["€"]),
        ("anything", "", []),
    ],
)
def test_highlights_cover_what_matched(text, query, expected):
    assert [text[start:end] for start, end in match_spans(text, query)] == expected


def test_an_entry_is_found_by_its_cues_and_by_all_of_its_place(root, memory, recall):
    write(root / "notes/a.md", "# Amber\n## Role\nNever touches:\n- Billing\n\n# Birch\n- Search\n")
    memory.add("Never publish from a laptop.", cues=["ship it", "배포"])
    cued, *_, billing, _ = memory.entries()
    for query, entry in {
        "배포": cued,
        "amber billing": billing,
        "touches billing": billing,
    }.items():
        assert recall.search(query).hits[0].entry == entry
    assert billing in [hit.entry for hit in recall.search("amber").hits]


@pytest.mark.parametrize("lines", [40, 4000])
def test_the_passage_of_a_long_entry_is_where_most_words_match(lines):
    filler = "Nothing much is said in this line.\n" * lines
    text = f"The proxy is old.\n{filler}Restart the proxy after rotating keys.\n{filler}"
    passage = matching_passage(text, "rotate proxy key", 200)
    assert passage.startswith("…Nothing")
    assert "\nRestart the proxy after rotating keys.\n" in passage
    assert passage.endswith("…")
    assert len(passage) <= 202
    assert matching_passage(text, "absent", 200).startswith("The proxy is old.")
    assert matching_passage("Short.", "proxy") == "Short."


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("- 운영에서 금지:\n", "  - {}\n"),
        ("## Production\nNever do:\n", "- {}\n"),
        ("| Banned |\n|---|\n", "| {} |\n"),
        ("Never run:\n```sh\n", "{}\n"),
    ],
)
def test_a_passage_keeps_what_stands_above_it(top, row):
    filler = row.format("something else") * 40
    passage = matching_passage(top + filler + row.format("truncate ledger") + filler, "ledger", 200)
    assert passage.startswith(f"{top}…")
    assert "truncate ledger" in passage
