"""What is asked of git's files before every prompt, with the store tracked in a huge repository."""

import subprocess

from tests.benchmarks.harness import Figure, median_ms

FILES = 500_000


def measure(site):
    def git(*arguments, input=""):
        run = {"cwd": site.project, "env": site.env, "input": input, "text": True}
        return subprocess.check_output(["git", *arguments], **run).strip()

    def ask():
        with site.memory() as memory:  # Anew, as in a hook.
            return memory.is_trusted, memory.trust.take_notice("pi"), memory.open_merges()

    git("init", "-q")
    blob = git("hash-object", "-w", "--stdin")
    entries = (f"100644 {blob}\tsrc/{n // 100}/{n}.c\n" for n in range(FILES))
    git("update-index", "--index-info", input="".join(entries))
    git("add", site.root)
    return [Figure(f"Trust, links and open merges, with {FILES:,} files in git", median_ms(ask))]
