"""The model-labelled cases, and scoring the finders on them.

A case is one line: the kind that should be found (or `none`), a colon, and the entries of a small
store with ` || ` between them. An entry goes into the local MEMORY.md unless it starts with one of
`_PLACES`. `<<...>>` stands for what no file should hold, such as credentials; see `_expand`.
"""

import random
import re
import string
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from glmem.context.snapshot import build_context
from glmem.review.finding import Kind
from glmem.review.queue import review
from tests.review.history import with_history
from tests.support.stores import stamped, write

TUNING = Path(__file__).with_name("cases_tuning.txt")
HELD_OUT = Path(__file__).with_name("cases_held_out.txt")
BEYOND_RULES = Path(__file__).with_name("cases_beyond_rules.txt")

KINDS = [kind for kind in Kind if kind is not Kind.OVERRULED]
"""The cases call every contradiction a conflict, and an overruled entry counts as one."""

_PLACES = {
    "@global ": "MEMORY.md",
    "@note ": "notes/topic.md",
    "@monday ": "daily/2026-06-22.md",
    "@tuesday ": "daily/2026-06-23.md",
    "@tasks ": "SCRATCHPAD.md",
}
_PROJECT_FILES = """
README.md package.json Makefile src/index.ts src/api/orders.ts src/auth/session.py src/ui/Cart.tsx
tests/test_orders.py docs/setup.md scripts/release.sh db/migrations/001_init.sql
packages/web/src/main.ts .github/workflows/ci.yml docs/설계.md
""".split()
_REMOVED_FILES = """
src/pricing/rules.ts scripts/deploy.sh docs/architecture.md src/api/retry.ts src/auth/tokens.py
tests/conftest.py docs/contributing.md lib/dates.ts .github/workflows/nightly.yml
src/payments/toss.ts docs/화면설계.md src/auth/config.py docs/release.md src/api/legacy.ts
src/config/flags.ts scripts/reset-db.sh tests/test_checkout.py docs/STYLE.md src/ui/Button.tsx
src/middleware.py db/schema.sql packages/web/src/http.ts docker-compose.yml src/utils/index.ts
scripts/deploy_prod.sh src/router.ts tests/fixtures/users.json src/db/queries.py src/worker.ts
docs/checklist.md db/seeds/demo.sql scripts/gen_types.py eslint.config.js src/api/limits.ts
src/ui/theme.css tests/test_webhooks.py deploy/values.yaml src/auth/permissions.py docs/api.md
src/types/index.ts scripts/nightly.sh tests/test_old_api.py scripts/migrate_v1.sh src/v1/api.ts
""".split()
_ALPHABETS = {
    "any": string.ascii_letters + string.digits,
    "upper": string.ascii_uppercase + "234567",
    "hex": "0123456789abcdef",
}


def _expand(what, rng):
    word, _, argument = what.partition(" ")
    if word in _ALPHABETS:
        return "".join(rng.choices(_ALPHABETS[word], k=int(argument) - 1)) + "7"
    if word == "prose":
        return " ".join(f"Step {n} of the import copies a table." for n in range(int(argument)))
    if word in ("done", "open"):
        box = "x" if word == "done" else " "
        return "".join(f"\n- [{box}] {word} task {n}" for n in range(int(argument)))
    if word == "pem":
        return f"-----BEGIN {argument}PRIVATE " + "KEY-----"
    if word == "password":
        return rng.choice(["Maple", "tiger", "Blue", "n0va"]) + _expand("any 5", rng)
    return "\udcff" if word == "byte" else chr(int(word.removeprefix("U+"), 16))


def cases(path):
    """Each case's line, its label, and its entries."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            label, _, text = line.partition(": ")
            rng = random.Random(line)
            text = re.sub(r"<<(\w[\w +]*)>>", lambda m, rng=rng: _expand(m[1], rng), text)
            yield line, label, text.replace("\\n", "\n").split(" || ")


@dataclass
class Score:
    right: Counter = field(default_factory=Counter)
    missed: Counter = field(default_factory=Counter)
    false: Counter = field(default_factory=Counter)
    negatives: int = 0
    mistakes: list = field(default_factory=list)

    def precision(self, kind):
        return self.right[kind] / max(1, self.right[kind] + self.false[kind])

    def recall(self, kind):
        return self.right[kind] / (self.right[kind] + self.missed[kind])


def score(path, memory):
    """Review each case by itself, in an empty project. Any other kind found is a false alarm."""
    with_history(memory.project, _PROJECT_FILES, _REMOVED_FILES)
    write(memory.local.root / "pi_gl_settings.json", '{"budget": 2000}')
    result = Score()
    for line, label, texts in cases(path):
        found = _kinds_in(texts, memory)
        result.negatives += label == "none"
        for kind in KINDS:
            if kind == label:
                (result.right if kind in found else result.missed)[kind] += 1
            elif kind in found:
                result.false[kind] += 1
        if found != {label} - {"none"}:
            result.mistakes.append(f"found {', '.join(sorted(found)) or 'none'} in {line}")
    return result


def _kinds_in(texts, memory):
    files = {}
    for text in texts:
        place = next((place for place in _PLACES if text.startswith(place)), "")
        store = memory.global_store if place == "@global " else memory.local
        path = store.root / _PLACES.get(place, "MEMORY.md")
        files.setdefault(path, []).append(text.removeprefix(place))
    for path, own in files.items():
        write(path, stamped(*own).encode(errors="surrogateescape"))
    findings = review(memory, build_context(memory).review_budget(), dismissed=True)
    for path in files:
        path.unlink()
    return {finding.kind if finding.kind in KINDS else Kind.CONFLICT for finding in findings}
