"""The two search tools in a warm process, against one run of ripgrep."""

import re
from functools import partial

from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.store.model import Actor, Who
from tests.benchmarks.harness import Figure, median_ms, milliseconds, ripgrep_ms

WORDS = {"common": "vitest", "absent": "kubernetes", "Korean": "버그"}
QUESTION = "why did we decide to use Redis for the billing service"


def measure(site):
    site.forget_index()
    session = Session(site.memory(actor=Actor(Who.AGENT, "pi", "benchmark")))

    text = (site.root / "MEMORY.md").read_bytes()
    words = {"rare": re.findall(rb"/(\w{6})\.py", text[-20_000:])[-1].decode(), **WORDS}
    del text

    def ask(tool, query):
        reply = call(session, tool, {"query": query})
        assert not reply.error, reply.text

    def compared(tool, kind, query, target):
        ask(tool, query)
        took = median_ms(partial(ask, tool, query))
        return Figure(f"{tool}, {kind}", took, baseline=ripgrep_ms(site, query), target=target)

    def after_an_append():
        session.memory.add("The benchmark appended this entry.")
        return milliseconds(partial(ask, "memory_recall", "appended"))

    first = milliseconds(partial(ask, "memory_recall", QUESTION))
    figures = [
        Figure("memory_recall, no index yet", first),
        Figure("Building the index", (first + milliseconds(session.recall.sync)) / 1000, "s"),
        compared("memory_recall", "a question", QUESTION, 2),
    ]
    for tool, target in (("memory_recall", 2), ("search_local_memory", 1.25)):
        figures += [compared(tool, f"{kind} word", word, target) for kind, word in words.items()]
    appends = sorted(after_an_append() for _ in range(5))
    figures.append(Figure("memory_recall, after an append", appends[2]))
    session.close()
    return figures
