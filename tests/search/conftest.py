import pytest

from glmem.search import recall as searching
from glmem.search.recall import Recall


@pytest.fixture
def recall(memory, monkeypatch):
    # A busy machine must not turn a complete answer into a partial one.
    monkeypatch.setattr(searching, "PATIENCE_SECONDS", 60)
    with Recall(memory) as recall:
        yield recall


@pytest.fixture
def found(recall):
    """The texts that match a query, best first."""

    def search(query, **options):
        results = recall.search(query, **options)
        assert results.complete
        return [hit.entry.text for hit in results.hits]

    return search
