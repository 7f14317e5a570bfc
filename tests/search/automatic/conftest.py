import random

import pytest

from tests.support.make_store import sentence
from tests.support.stores import stamped, write


@pytest.fixture
def save(root, recall):
    """Writes these entries into MEMORY.md, beside a number of others in an old log."""

    def save(*texts, among=0):
        write(root / "MEMORY.md", stamped(*texts))
        rng = random.Random(1)
        others = [sentence(rng) for _ in range(among)]
        write(root / "daily/2025-01-06.md", stamped(*others, day="2025-01-06"))
        recall.sync()

    return save
