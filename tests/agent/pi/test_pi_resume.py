"""The real pi with a model that signs its thinking, as Claude does: resumes, forks and rewinds."""

import hashlib
import json

import pytest

from glmem.doctor.proof import scripted
from glmem.search.recall import Recall
from tests.support.outgrown import BILLING, RELEASE, outgrow
from tests.support.pi_probes import uses_both_versions, uses_newest
from tests.support.stores import tree, write

pytestmark = pytest.mark.usefixtures("installed")

ASK = "publish release 0.30 from my laptop"
BACK = """
module.exports = (pi) => pi.registerCommand("back", { handler: (_, ctx) => ctx.navigateTree(
  ctx.sessionManager.getBranch().findLast((entry) => entry.message?.role === "user").id) });
"""


def blocks(request):
    """All that a request holds in order, without the marks for the cache, which move."""
    found = [request["system"][-1]["text"], request["tools"]]
    for message in request["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            found.append({key: value for key, value in block.items() if key != "cache_control"})
    return found


def signature(before):
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


class Talk:
    """Checks that each request would be accepted."""

    def __init__(self, start_pi):
        self._start_pi, self.rig, self.last = start_pi, None, []

    def start(self, *arguments):
        if self.rig:
            self.rig.close()
        self.rig = self._start_pi("--thinking", "high", *arguments)

    def say(self, prompt, *script):
        """Whether the past stayed, how many thoughts are in it, and all the text."""
        requests = [blocks(request) for request in self.rig.prompt(prompt, *script)]
        for sent in requests:
            thoughts = [at for at, block in enumerate(sent[2:], 2) if block["type"] == "thinking"]
            assert all(sent[at]["signature"] == signature(sent[:at]) for at in thoughts)
        before, self.last = self.last, requests[-1]
        return requests[0][: len(before)] == before, len(thoughts), json.dumps(self.last)


@pytest.fixture
def talk(start_pi, monkeypatch, memory):
    def declare(url, folder):
        model = {"id": "script", "reasoning": True, "contextWindow": 10_000_000}
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "x", "models": [model]}
        write(folder / "models.json", json.dumps({"providers": {"rig": provider}}))

    def reply(*arguments, plain=scripted._anthropic):
        start, *rest = plain(*arguments)
        signed = signature(blocks(talk.rig.model.requests[-1]))
        thought = {"type": "thinking", "thinking": ""}
        yield from (start, {"type": "content_block_start", "index": 99, "content_block": thought})
        for kind, value in (("thinking", "hm"), ("signature", signed)):
            delta = {"type": f"{kind}_delta", kind: value}
            yield {"type": "content_block_delta", "index": 99, "delta": delta}
        yield from ({"type": "content_block_stop", "index": 99}, *rest)

    monkeypatch.setattr(scripted, "_declare_model", declare)
    monkeypatch.setattr(scripted, "_anthropic", reply)
    outgrow(memory)
    with Recall(memory) as recall:
        recall.sync()
    return (talk := Talk(start_pi))


@uses_both_versions
def test_a_resume_keeps_the_past_until_the_person_takes_text_back(
    talk, memory, project, home, glmem
):
    write(project / "src/billing/tax.py", "RATE = 1\n")
    stale = memory.add("The agent will forget this.")
    talk.start()
    calls = [("read", {"path": "src/billing/tax.py"}), ("memory_forget", {"id": stale.id})]
    *_, text = talk.say(ASK, *calls, ("memory_save", {"content": "The mascot is an otter."}))
    assert (RELEASE in text, BILLING in text, stale.text in text) == (True, True, True)
    talk.start("--continue")
    news = memory.add("The vault word is hunter2.")
    kept, thoughts, resumed = talk.say(ASK)
    assert (kept, thoughts, resumed.count(RELEASE)) == (True, 4, 1)
    assert (news.text in talk.last[-1]["text"], "otter" in talk.last[-1]["text"]) == (True, False)

    talk.rig.close()
    assert any(b"hunter2" in data for data in tree(memory.dirs.data / "conversations").values())
    assert "no trace" in glmem("purge", news.id, "--yes").stdout
    assert not any(b"hunter2" in data for data in tree(home).values())
    talk.start("--continue")
    kept, thoughts, text = talk.say("ok")
    assert (kept, thoughts, "hunter2" in text) == (False, 0, False)
    assert talk.say("ok")[:2] == (True, 1)


@uses_newest
def test_a_rewind_and_a_fork_keep_the_past_and_give_again_what_they_dropped(talk, memory, home):
    talk.start("-e", str(write(home / "back.js", BACK)))
    talk.say("hello")
    start = talk.last
    news = memory.add("The office moves in May.")
    talk.say(ASK)
    for go_back in (
        lambda: talk.rig.command("prompt", message="/back"),
        lambda: talk.rig.command(
            "fork", entryId=talk.rig.command("get_fork_messages")["data"]["messages"][-1]["entryId"]
        ),
    ):
        assert go_back()["success"]
        talk.last = start
        kept, thoughts, text = talk.say(ASK)
        counts = [text.count(once) for once in (ASK, RELEASE, news.text)]
        assert (kept, thoughts, counts) == (True, 1, [1, 1, 1])
    talk.say("ok")
    memory.delete(news)  # Only the thinking that came after it is lost.
    assert talk.say("ok")[:2] == (False, 1)
