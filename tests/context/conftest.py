import pytest

from glmem.search.recall import Recall
from tests.support.outgrown import outgrow


@pytest.fixture
def recall(memory):
    """A store whose old rules the budget leaves out, with its index built."""
    outgrow(memory)
    with Recall(memory) as recall:
        recall.sync()
        yield recall
