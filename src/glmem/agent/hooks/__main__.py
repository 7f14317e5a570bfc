"""The hook that a client runs: python -m glmem.agent.hooks CLIENT [PART] [NAME=VALUE...]

It starts afresh for every prompt, so it goes round the command line and imports little.
"""

import gc
import os
import sys


def main(arguments: list[str]) -> None:
    from glmem.agent.hooks import client, commands
    from glmem.store.disk.processes import read_stdin

    client.apply(argument for argument in arguments if "=" in argument)
    given = read_stdin()  # Even if unused: the client may mind a broken pipe.
    name, part, *_ = [*(argument for argument in arguments if "=" not in argument), "1"]
    if client.is_disabled_by_variable():
        _hide(name, given)
        return
    if commands.may_run(name, given):
        return
    from glmem.agent.hooks.hook import answer

    answer(client.named(name), given, int(part) - 1, sys.stdout)


def _hide(client: str, given: bytes) -> None:
    """Keep a conversation that runs without glmem out of search and `learn`."""
    from glmem.store.disk.locations import Dirs
    from glmem.transcripts.exclusions import Exclusions
    from glmem.transcripts.reader import decoded, string_at

    if id := string_at(decoded(given), "session_id"):
        Exclusions(Dirs.default()).hide(f"{client} {id}")


if __name__ == "__main__":
    gc.disable()
    try:
        main(sys.argv[1:])
    except Exception as error:  # Whatever went wrong, the client must go on.
        print(f"glmem: the hook failed: {error!s:.300}. Run `glmem doctor`.", file=sys.stderr)
    sys.stderr.flush()
    os._exit(0)  # Without waiting for a thread that has begun on the index.
