"""The model's command and its helpers end with the run, on POSIX and on Windows."""

import os
import subprocess
import sys

from glmem.inbox.process_tree import process_tree

_HELPER = "import time; print('ready', flush=True); time.sleep(60); print('outlived')"
MODEL = [
    sys.executable,
    "-c",
    f"import subprocess, sys; subprocess.run([sys.executable, '-c', {_HELPER!r}], stdout=1)",
]
RUN = f"""from glmem.inbox.process_tree import process_tree
with process_tree({MODEL!r}, stdout=1) as child:
    child.wait()
"""


def test_a_helper_ends_with_the_block():
    with process_tree(MODEL, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"ready"
        kept = os.dup(child.stdout.fileno())
    with open(kept, "rb") as output:
        assert output.read() == b""


def test_a_helper_ends_when_glmem_is_killed():
    with subprocess.Popen([sys.executable, "-c", RUN], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline().strip() == b"ready"
        run.kill()
        assert run.stdout.read() == b""
