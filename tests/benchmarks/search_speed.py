"""The two search tools and automatic recall in a warm process, against one run of ripgrep."""

import re
from functools import partial

from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.context.feed import Feed
from glmem.search.work import Work
from glmem.store.model import Actor, Who
from tests.benchmarks.harness import Figure, median_ms, milliseconds, p95, ripgrep_ms

WORDS = {"common": "vitest", "absent": "kubernetes", "Korean": "버그"}
QUESTION = "why did we decide to use Redis for the billing service"


PROMPTS = (
    QUESTION,
    "ok, go on",
    "The vitest run in src/billing/{rare}.py fails with a timeout since the Redis upgrade. Fix it.",
    "Is {rare}() still too slow, and what does the importer read from the environment?",
    "auth 모듈의 {rare} 함수 버그를 다시 봐 줘. 테스트는 pytest로 돌려.",
    "Rotate the signing certificate of the staging gateway.",
)
LOG = "".join(f"12:00:{n % 60:02} INFO worker {n} passes in {n * 7} ms\n" for n in range(24_000))


def automatic(site, session, rare):
    """What automatic recall adds to a conversation's prompt, and to a tool call."""
    recall, ripgrep = session.recall, ripgrep_ms(site, "kubernetes")
    prompts = [prompt.format(rare=rare) for prompt in PROMPTS]

    def after_a_log_entry(prompt):
        """The agent has logged its last turn, so the index is behind."""
        session.memory.add("Finished a step.", file=session.memory.daily())
        return milliseconds(partial(recall.for_prompt, prompt))

    feed = Feed(session.memory, {}, recall=lambda: recall)
    feed.deliver(prompts[2])

    def nothing_to_add(**what):
        assert not feed.after_tool("call", Work(**what))

    asked = [milliseconds(partial(recall.for_prompt, prompt)) for prompt in prompts * 10]
    logged = [after_a_log_entry(prompt) for prompt in prompts * 4]
    pasted = median_ms(partial(recall.for_prompt, f"{prompts[3]}\n{LOG}"), runs=5)
    reads = [partial(nothing_to_add, paths=[f"lib/part{n}/file{n}.rs"]) for n in range(41)]
    fails = [partial(nothing_to_add, error=f"make: *** [part{n}.o] Error 1") for n in range(41)]
    return [
        Figure("Recall for a prompt, p95", p95(asked), baseline=ripgrep),
        Figure("The same, after a write", p95(logged), baseline=ripgrep),
        Figure("Recall for a prompt of 1 MB", pasted, baseline=ripgrep),
        Figure("Recall for a file, nothing to add, p95", p95(map(milliseconds, reads))),
        Figure("Recall for an error, nothing to add, p95", p95(map(milliseconds, fails))),
    ]


def measure(site):
    site.forget_index()
    session = Session(site.memory(actor=Actor(Who.AGENT, "pi", "benchmark")))

    text = (site.root / "MEMORY.md").read_bytes()
    words = {"rare": re.findall(rb"/(\w{6})\.py", text[-20_000:])[-1].decode(), **WORDS}
    del text

    def ask(tool, query):
        reply = call(session, tool, {"query": query})
        assert not reply.error, reply.text

    def compared(tool, kind, query):
        ask(tool, query)
        took = median_ms(partial(ask, tool, query))
        return Figure(f"{tool}, {kind}", took, baseline=ripgrep_ms(site, query))

    def after_an_append():
        session.memory.add("The benchmark appended this entry.")
        return milliseconds(partial(ask, "memory_recall", "appended"))

    first = milliseconds(partial(ask, "memory_recall", QUESTION))
    figures = [
        Figure("memory_recall, no index yet", first),
        Figure("Building the index", (first + milliseconds(session.recall.sync)) / 1000, "s"),
        compared("memory_recall", "a question", QUESTION),
    ]
    for tool in ("memory_recall", "search_local_memory"):
        figures += [compared(tool, f"{kind} word", word) for kind, word in words.items()]
    appends = sorted(after_an_append() for _ in range(5))
    figures.append(Figure("memory_recall, after an append", appends[2]))
    figures += automatic(site, session, words["rare"])
    session.close()
    return figures
