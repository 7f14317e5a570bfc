import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glmem.search.work import Work
from glmem.store.model import Scope
from tests.support.stores import stamped, write

RELEASE = "Never publish a release from a laptop."
SIGNING = "Rotate the signing certificate only after draining the gateway."
KOREAN = "정산 배치는 은행 점검 시간에 돌리지 않는다."
JAPANESE = "サンドボックスは平日しか動かない。"
CHATTY = (
    "Ok, go on with the next step only when the user says yes.",
    "좋아 보여도 계속 진행하기 전에 다시 확인해 줘야 한다.",
    "続ける前に、もう一度お願いして確認する。",
)
LOG = "".join(f"12:00:{n % 60:02} INFO shard {n} answered in {n * 7} ms\n" for n in range(25_000))


def matched(recalled):
    return [match.entry.text for match in recalled.matches]


@pytest.mark.parametrize("among", [0, 2000])
def test_the_same_prompts_match_or_not_in_a_tiny_store_and_a_large_one(save, recall, among):
    save(RELEASE, KOREAN, JAPANESE, *CHATTY, among=among)
    expected = {
        "publish release 0.30": [RELEASE],
        "정산 배치를 자정으로 옮겨 줘": [KOREAN],
        "サンドボックスに繋がらないので調べて": [JAPANESE],
        "ok, go on": [],
        "좋아, 계속 진행해 줘": [],
        "はい、続けてお願いします": [],
        "release the mouse button before the tooltip is drawn": [],
    }
    assert {prompt: matched(recall.for_prompt(prompt)) for prompt in expected} == expected


def test_a_match_says_why_and_a_near_miss_is_kept_apart(save, recall):
    save(SIGNING, utc := "Every timestamp from the gateway is in UTC.", RELEASE)
    found = recall.for_prompt("Rotating the certificates of our staging gateway")
    (match,), (near,) = found.matches, found.near_misses
    assert (match.entry.text, match.why) == (SIGNING, "Rotating, certificates, gateway")
    assert (near.entry.text, near.why) == (utc, "gateway")
    assert match.score >= 1 > near.score


def test_a_cue_calls_up_an_entry_that_shares_no_word(memory, recall):
    memory.add(RELEASE, cues=["ship a version", "배포하기"])
    (match,) = recall.for_prompt("오늘 배포하자").matches
    assert (match.entry.text, match.why) == (RELEASE, "배포하자 (cue: 배포하기)")


def test_a_part_matches_by_its_place_and_comes_with_it(root, recall):
    rules = "# Amber\n## Kiosk\nNever do:\n- Reboot remotely\n\n# Birch\n- Reboot remotely\n"
    write(root / "notes/rules.md", rules)
    best = recall.for_prompt("reboot the Amber kiosk").matches[0].entry
    assert (best.trail, best.text) == ("Amber › Kiosk › Never do:", "- Reboot remotely")


def test_slots_comments_and_bare_lead_ins_are_never_recalled(root, recall):
    write(root / "slots/focus.md", SIGNING)
    write(
        root / "notes/a.md", f"<!-- {SIGNING} -->\n\nThe signing certificate of the gateway:\n- x"
    )
    found = recall.for_prompt("rotate the signing certificate of the gateway")
    assert matched(found) == ["- x"]
    assert not found.near_misses


def test_what_was_shown_is_left_out_and_so_is_its_copy(root, memory, recall):
    shown = memory.add(SIGNING)
    write(root / "daily/2025-01-06.md", stamped(SIGNING, day="2025-01-06"))
    assert matched(recall.for_prompt("rotate the certificate")) == [SIGNING]
    assert not recall.for_prompt("rotate the certificate", skip={shown.id}).entries


def test_only_the_scopes_that_are_asked_for_are_read(memory, recall):
    memory.add(SIGNING, scope="global")
    asked = "rotate the certificate"
    assert matched(recall.for_prompt(asked, scopes=[Scope.GLOBAL])) == [SIGNING]
    assert not recall.for_prompt(asked, scopes=[Scope.LOCAL]).entries
    assert not recall.for_prompt(asked, scopes=[]).entries


@pytest.mark.parametrize("gap", ["\n", " "])
@pytest.mark.parametrize("form", ["{question}{gap}{log}", "{log}{gap}{question}"])
def test_the_question_is_found_at_either_end_of_a_megabyte(save, recall, form, gap):
    save(SIGNING, RELEASE)
    question, log = "Should we rotate the signing certificate?", LOG.replace("\n", gap)
    assert matched(recall.for_prompt(form.format(question=question, log=log, gap=gap))) == [SIGNING]


def test_a_failure_is_found_in_the_middle_of_a_log(save, recall):
    save(known := "ERR_LEASE_EXPIRED from the vault means that the clock has drifted.")
    half = LOG[:400_000]
    assert matched(recall.for_prompt(f"why?\n{half}\nERR_LEASE_EXPIRED vault\n{half}")) == [known]


def test_an_error_brings_the_entry_that_quotes_it(save, recall):
    save(known := "`address already in use` on start: the emulator still holds port 9099.", RELEASE)
    output = "\x1b[32m✓ publishes a release from a laptop\x1b[0m\n" + LOG[:500]
    output += "\n\x1b[31mError\x1b[0m: listen: address already in use :::9099\nexit code 1"
    assert matched(recall.for_work(Work(error=output))) == [known]


@pytest.mark.parametrize(
    "output",
    [
        "Command exited with code 1",
        "bash: frobnicate: command not found",
        "cat: gateway.txt: No such file or directory",
        'Traceback (most recent call last):\n  File "signing/certificate.py", line 3\nKeyError: 7',
    ],
)
def test_an_ordinary_error_brings_nothing(save, recall, output):
    save(
        SIGNING,
        "If the command exited with code 137, it ran out of memory.",
        "`pg_dump: command not found` means that libpq is not linked.",
        "No such file or directory for libssl.so.1.1: use the bookworm image.",
    )
    assert matched(recall.for_work(Work(error=output))) == []


def test_any_text_is_only_text(save, recall):
    save(SIGNING, 'A "quoted" path/with*signs.py and NOT OR AND.')
    pieces = st.sampled_from(
        ['"', "*", "NOT ", "/", "\\", "\ud800", "\0", "path/with*signs.py", "\n"]
    )

    @settings(max_examples=40)
    @given(st.lists(pieces | st.text(max_size=8), max_size=8).map("".join))
    def check(text):
        for found in (
            recall.for_prompt(text),
            recall.for_work(Work(error=text)),
            recall.for_work(Work(paths=[text])),
        ):
            assert found.complete

    check()
    assert recall.search("certificate").complete


@pytest.mark.parametrize(
    ("old", "new", "prompt"),
    [
        (
            "Background jobs run on BullMQ with a retry backoff.",
            "Replaced BullMQ with pg-boss.",
            "tune the retry backoff of the background jobs",
        ),
        ("The Grafana proxy listens on 8471.", "The Grafana proxy listens on 9471.", "curl 8471"),
        ("의존성은 Poetry로 잠근다.", "이제 Poetry 대신 uv를 쓴다.", "의존성 잠근 거 풀어 줘"),
    ],
)
def test_a_later_correction_comes_first(save, recall, old, new, prompt):
    save(old, RELEASE, new)
    assert matched(recall.for_prompt(prompt)) == [new, old]


def test_an_earlier_entry_or_a_sibling_is_no_correction(root, save, recall):
    save("Replaced BullMQ with pg-boss.", latest := "BullMQ retries have a jittered backoff.")
    assert matched(recall.for_prompt("jittered backoff")) == [latest]
    write(
        root / "notes/a.md",
        "- The Grafana proxy listens on 8471\n- The Grafana proxy listens on 81",
    )
    assert matched(recall.for_prompt("8471")) == ["- The Grafana proxy listens on 8471"]


def test_a_prompt_finds_a_note_in_other_words(save, recall):
    save(rule := "Coupons are never reimbursed.", RELEASE)
    (match,) = recall.for_prompt("give them their money back for the voucher").matches
    assert (match.entry.text, set(match.why.split(", "))) == (rule, {"voucher", "money"})


def test_two_words_for_one_thing_count_once(save, recall):
    save("Finance audits the ledger for every coupon.")
    scores = [
        recall.for_prompt(f"restyle the coupon {word} widget").near_misses[0].score
        for word in ("voucher", "zebra")
    ]
    assert scores[0] == scores[1]


def test_a_word_counts_for_more_as_the_subject_of_an_entry(save, recall):
    subject = "Parquet files are immutable once they have landed."
    save(subject, "The nightly export of the warehouse team was rewritten last spring in Avro.")
    assert matched(recall.for_prompt("patch the broken parquet")) == [subject]
    assert matched(recall.for_prompt("patch the broken avro")) == []


@pytest.mark.parametrize("word", ["카테고리", "カテゴリー"])
def test_a_long_word_in_pairs_of_characters_is_still_one_word(save, recall, word):
    def score(word):
        save(f"The nightly export of the warehouse team was regrouped last spring by {word}.")
        found = recall.for_prompt(f"{word} tooltip padding")
        return [*found.matches, *found.near_misses][0].score

    assert 1 < score(word) / score("zebra") < 1.3


@pytest.mark.parametrize("among", [0, 2000])
def test_a_prompt_finds_a_note_in_another_language(save, recall, among):
    refund, coupon = "A refund never includes the coupon.", "재고는 장바구니에 담을 때 잡지 않는다."
    save(refund, coupon, RELEASE, among=among)
    expected = {
        "쿠폰을 쓴 주문의 환불을 구현해 줘": [refund],
        "クーポン付きの返金を実装して": [refund],
        "reserve inventory when it goes into the cart": [coupon],
        "ship the checkout today": [],
    }
    assert {prompt: matched(recall.for_prompt(prompt)) for prompt in expected} == expected


def test_a_typing_mistake_in_a_long_word_recalls_as_the_word_does(save, recall):
    save(SIGNING, RELEASE, among=200)
    assert matched(recall.for_prompt("renew the certifciate of the gatewya")) == [SIGNING]
    assert matched(recall.for_prompt("renew the cretifciate of the gaetwya")) == []
