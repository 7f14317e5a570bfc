import atexit
from concurrent.futures import ThreadPoolExecutor, wait

from glmem.search.builder import Background


def test_it_can_be_stopped_while_another_thread_starts_it(monkeypatch):
    work, stops = Background("test", lambda: True), []

    def just_before_the_start(stop):
        stops.append(pool.submit(stop))
        wait(stops, timeout=0.1)

    with ThreadPoolExecutor() as pool:
        monkeypatch.setattr(atexit, "register", just_before_the_start)
        work.start()
    assert [stop.exception() for stop in stops] == [None]
