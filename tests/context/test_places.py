"""Generated Markdown whose meaning the generator knows, checked against the text that a model gets."""

import random
import re
from dataclasses import dataclass, field
from itertools import count

import pytest

from glmem.context.render import END_OF_HEADINGS, GAP
from glmem.context.snapshot import build_context
from tests.support.stores import stamp, write

NAME = re.compile(r"\b[HLPST]\d+x\b")
WORDS = ["deploy", "the", "cache", "배포는", "금요일", "設定", "only", "after", "`make`", "review"]


@dataclass
class Generated:
    """Each statement, heading and lead-in has a name of its own, such as `P7x`."""

    rng: random.Random
    chunks: list = field(default_factory=list)
    places: dict = field(default_factory=dict)
    together: list = field(default_factory=list)
    numbers: count = field(default_factory=count)

    def line(self, kind, place):
        name = f"{kind}{next(self.numbers)}x"
        self.places[name] = tuple(place)
        return name, " ".join([name, *self.rng.choices(WORDS, k=self.rng.randint(0, 9))])

    def section(self, above, level):
        name, title = self.line("H", above)
        self.chunks.append(f"{'#' * level} {title}")
        for _ in range(self.rng.randint(0, 3)):
            self.rng.choice([self.prose, self.bullets, self.steps, self.table, self.code])(
                [*above, name]
            )
            if self.rng.random() < 0.2:
                self.chunks.append(self.rng.choice(["---", "§", "<!--\n- hidden\n\n# hidden\n-->"]))
        for _ in range(self.rng.randint(0, 4 - level)):
            self.section([*above, name], level + 1)

    def prose(self, place):
        self.chunks.append(self.line("P", place)[1] + ".")

    def led(self, place, body):
        name, text = self.line("L", place)
        lead_in = self.rng.choice([f"{text}:", f"**{text}**", f"{text}："])
        self.chunks.append(lead_in + self.rng.choice(["\n", "\n\n"]) + body([*place, name]))

    def bullets(self, place):
        def items(place):
            found = [f"- {self.line('P', place)[1]}" for _ in range(self.rng.randint(1, 4))]
            return self.rng.choice(["\n", "\n\n", "\n  - nested\n"]).join(found)

        if self.rng.random() < 0.6:
            return self.led(place, items)
        self.chunks += ["***", items(place)]
        return None

    def steps(self, place):
        def items(place):
            found = [self.line("S", place) for _ in range(self.rng.randint(2, 4))]
            self.together.append({name for name, _ in found})
            return "\n".join(f"{n}. {text}" for n, (_, text) in enumerate(found, 1))

        self.led(place, items)

    def table(self, place):
        rows = [self.line("T", place) for _ in range(3)]
        self.together.append({name for name, _ in rows})
        header, *body = [f"| {text} |" for _, text in rows]
        self.chunks += ["***", "\n".join([header, "|---|", *body])]

    def code(self, place):
        self.chunks += ["***", f"```sh\nrun {self.line('P', place)[1]}\n\n# comment\n- flag\n```"]


def generate(seed):
    made = Generated(random.Random(seed))
    while len(made.places) < 25:
        made.section([], 1 + seed % 2)
    text = "\n\n".join(made.chunks) + "\n"
    text = f"{stamp()}\n{text}" if seed % 3 == 0 else text
    return made, text.replace("\n", "\r\n") if seed % 4 == 0 else text


def places_in(text):
    """What a reader would take to stand above each name, without the help of glmem's parser."""
    found, headings, lead_in = [], [], []
    for line in text.split("\n"):
        line = re.sub(r"^\[(?:\d{4}-[^\]]*|pinned)\] ?", "", line)
        if line == END_OF_HEADINGS or line.startswith(("<glmem", "</glmem")):
            headings, lead_in = [], []
        if line in ("---", "***", "§"):
            lead_in = []
        for name in NAME.findall(line):
            if name[0] == "H":
                level = line.index(" ")
                headings = [pair for pair in headings if pair[0] < level]
            if name[0] in "HL" or line.startswith("P"):
                lead_in = []
            found.append((name, (*(above for _, above in headings), *lead_in)))
            if name[0] == "H":
                headings.append((level, name))
            if name[0] == "L":
                lead_in = [name]
    return found


def check(memory, made, budget, *, whole_procedures=True):
    memory.set_project_settings({"budget": budget})
    context = build_context(memory)
    shown = places_in(context.text)
    assert shown == [(name, made.places[name]) for name, _ in shown], context.text
    names = {name for name, _ in shown}
    assert not whole_procedures or all(g <= names or not g & names for g in made.together)
    assert "hidden" not in context.text
    assert context.tokens <= budget or not budget
    return names, context


@pytest.mark.parametrize("seed", range(24))
def test_at_any_budget_each_part_that_is_shown_has_its_whole_place(memory, root, seed):
    made, text = generate(seed)
    write(root / "MEMORY.md", text)
    names, whole = check(memory, made, 0)
    assert names == set(made.places)
    assert check(memory, made, whole.tokens)[1].text == whole.text
    for budget in made.rng.sample(range(220, whole.tokens), 6):
        names, context = check(memory, made, budget)
        assert not names or GAP in context.text


@pytest.mark.parametrize("seed", range(24))
def test_after_any_pin_or_move_each_part_has_its_whole_place(memory, root, seed):
    made, text = generate(seed)
    write(root / "MEMORY.md", text)
    for _ in range(5):
        document = memory.read("local")
        parts = [
            p for e in document.entries for p in document.parts(e) or [e] if NAME.search(p.text)
        ]
        if not parts:
            break
        chosen = made.rng.sample(parts, made.rng.randint(1, min(3, len(parts))))
        if made.rng.random() < 0.5:
            memory.pin(*chosen)
        else:
            memory.move(*chosen, scope="global")
        names, whole = check(memory, made, 0)
        assert {name for name in made.places if name[0] != "H"} <= names
        # A person may move one step out of a procedure.
        check(memory, made, made.rng.randrange(260, whole.tokens + 60), whole_procedures=False)
