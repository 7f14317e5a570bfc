"""Calling the tools in this process, as one pi session."""

import pytest

from glmem.agent import registry
from glmem.agent.session import Session

CREDENTIAL = "ghp_" + "a1B2c3" * 6


class Tools:
    """`tools.memory_save(content="x")` must succeed; `tools.refuse(name, ...)` must fail."""

    def __init__(self, session):
        self.session = session

    def __getattr__(self, name):
        def call(**arguments):
            reply = registry.call(self.session, name, arguments)
            assert not reply.error, reply.text
            return reply

        return call

    def refuse(self, tool, /, **arguments):
        reply = registry.call(self.session, tool, arguments)
        assert reply.error, reply.text
        assert "unexpectedly" not in reply.text
        return reply.text


@pytest.fixture
def tools(agent):
    session = Session(agent)
    yield Tools(session)
    session.close()


def within_pi_limits(reply):
    return len(reply.text.encode()) <= 50_000 and reply.text.count("\n") < 2000
