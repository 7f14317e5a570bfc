"""What search knows about English: the words that say little, and the stems of the rest."""

from __future__ import annotations

import sqlite3
import threading
from functools import cache, lru_cache

from glmem.text.patterns import regex

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between
    both but by can could d did didn do does doesn doing don during each for from had has have
    having he her here hers herself him himself his how i if in into is isn it its itself just ll m
    many me more most much my of on or other our ours re s she should so some such t than that the
    their theirs them then there these they this those to too us use used uses using ve very was
    wasn we were what when where which while who whom whose why will with would you your
    yours""".split()
)
# The forms that Porter's rules do not bring together.
_IRREGULAR = {
    form: base
    for base, *forms in map(
        str.split,
        """begin began begun, break broke broken, bring brought, build built, buy bought,
        catch caught, child children, choose chose chosen, come came, draw drew drawn,
        drive drove driven, eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown,
        forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
        go goes going went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held,
        index indices, keep kept, know knew known, lose lost, make made, mean meant, meet met,
        overwrite overwrote overwritten, pay paid, person people, rebuild rebuilt,
        rewrite rewrote rewritten, run ran, say said, see saw seen, sell sold, send sent,
        show shown, sleep slept, speak spoke spoken, spend spent, stick stuck, take took taken,
        teach taught, tell told, think thought, throw threw thrown, understand understood,
        use uses used using, win won, write wrote written, add added adding, alias aliases aliased,
        create creation, embed embeds embedded embedding embeddings, diff diffed diffing,
        expire expiry, fail failure failures, id ids, queue queued queuing,
        status statuses, try tries tried""".split(","),
    )
    for form in forms
}
_FICATION = regex("fications?$")
_ENDINGS = tuple("s e y l ed ing er or ic nt ion ism ou li ci iti gi".split())
"""Porter's stemmer changes only words with these endings. Asking it about all would slow indexing."""
_LONGEST = 30
_lock = threading.Lock()


@lru_cache(maxsize=10_000)
def stem(word: str) -> str:
    """The part that the forms of a lower-case word share: `caching` and `caches` give `cach`."""
    word = _IRREGULAR.get(word, word)
    if not word.endswith(_ENDINGS):
        return word
    # A short word is as likely `aws` or `dns` as a plural.
    if not (3 < len(word) <= _LONGEST and word.isascii() and word.isalpha()):
        return word
    found = _porter(_FICATION.sub("fy", word))
    # Porter makes `deploi` of `deploy` but `deploy` of `deployment`.
    as_spelt = word[: len(found)]
    return as_spelt if as_spelt.endswith(("ay", "ey", "oy", "uy")) else found


def _porter(word: str) -> str:
    """FTS5's stemmer, which SQLite offers only by way of a table."""
    with _lock:
        db = _stemming_table()
        try:
            db.execute("INSERT INTO word (rowid, text) VALUES (1, ?)", (word,))
            return str(db.execute("SELECT term FROM stem").fetchall()[0][0])
        finally:
            db.rollback()


@cache
def _stemming_table() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.executescript(
        "CREATE VIRTUAL TABLE word USING fts5 ("
        "text, tokenize = 'porter ascii', content = '', columnsize = 0, detail = none);"
        "CREATE VIRTUAL TABLE stem USING fts5vocab (word, row)"
    )
    return db
