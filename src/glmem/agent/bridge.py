"""The child that pi's extension starts: python -m glmem.agent.bridge [DIRECTORY]

pi's first prompt waits for it, so what it imports is kept small. tests/agent/test_bridge.py has
the list of what must stay out.
"""

import gc
import sys
from typing import NoReturn


def main(directory: str | None = None) -> NoReturn:
    """Serve one pi on stdio, until it closes the input."""
    gc.disable()  # Modules live until the end, so there is no garbage to find among them.
    from glmem.agent.pi.conversation import Bridges, serve
    from glmem.agent.session import Session

    gc.freeze()
    gc.enable()
    bridges = Bridges(Session.open(directory, "pi"))
    serve(bridges.handle, bridges.close)


if __name__ == "__main__":
    main(*sys.argv[1:2])
