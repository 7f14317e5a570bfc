from hypothesis import given, settings
from hypothesis import strategies as st

from glmem.context.render import key
from glmem.context.tracker import FileWatch
from tests.support.stores import document, stamped
from tests.support.strategies import contents

LARGE = stamped(*(f"Fact {n}. " + "word " * 60 for n in range(400))).encode()
places = st.sampled_from([0, len(LARGE)]) | st.integers(0, len(LARGE))
splices = st.tuples(places, st.sampled_from([0, 1, 400, 32_768, 200_000]), contents)


@settings(max_examples=settings().max_examples // 3)
@given(st.lists(splices, min_size=1, max_size=3))
def test_no_change_to_a_large_file_is_missed(splices):
    old = document(LARGE)
    watch = FileWatch.of(old)
    for at, cut, inserted in splices:
        new = document(old.data[:at] + inserted + old.data[at + cut :])
        before, after = set(map(key, old.entries)), set(map(key, new.entries))
        change = watch.advance(new)
        assert before - change.present.keys() == before - after
        assert after - before <= set(map(key, change.arrived)) <= after
        assert len(change.arrived) <= len(after - before) + inserted.count(b"\n") + 1
        old = new
