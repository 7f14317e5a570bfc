"""Review on the public memory files that review_real.txt lists, printed for judging.

python -m tests.benchmarks.review_real CLONES, where CLONES/<owner>+<name> is a clone of each.

Each line of the list has a repository on GitHub, its commit, and the file that is taken as MEMORY.md.
The other Markdown files in its folder become notes and logs; for a file at the top, those in
`memory/` or `.serena/memories/`.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from glmem.review.conflicts import find_conflicts
from glmem.review.queue import review
from glmem.safety.secrets import mask
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from tests.support.stores import document, write

REPOSITORIES = Path(__file__).with_suffix(".txt")
_BESIDE = {"MEMORY.md": "memory/", "CLAUDE.md": ".serena/memories/"}


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True).stdout


def lay_out(clone, commit, path, project):
    """The commit's files, empty but for ignore patterns, and its memory as a store."""
    git(project.parent, "clone", "--quiet", "--shared", "--no-checkout", clone, project)
    git(project, "reset", "--quiet", "--no-refresh", commit)
    beside, root = _BESIDE.get(path, path.rpartition("/")[0] + "/"), project / ".pi-gl-mem"
    for name in git(project, "ls-files", "-z").decode(errors="replace").split("\0")[:-1]:
        is_memory = name == path or (name.startswith(beside) and name.endswith(".md"))
        is_read = is_memory or name.endswith(".gitignore")
        content = git(project, "show", f"{commit}:{name}") if is_read else b""
        write(project / name, content)
        base = name.removeprefix(beside).replace("/", "-")
        folder = "daily" if re.match(r"\d{4}-\d\d-\d\d", base) else "notes"
        if is_memory:
            write(root / "MEMORY.md" if name == path else root / folder / base, content)


def replayed(project, commit, path):
    """Every part that the file ever had, as if each commit had saved its new ones and removed none."""
    commits = git(project, "rev-list", "--reverse", "--first-parent", commit, "--", path).split()
    seen = {}
    for number, version in enumerate(commits[-150:]):
        shown = subprocess.run(
            ["git", "-C", project, "show", f"{version.decode()}:{path}"], capture_output=True
        )
        for entry in document(shown.stdout).entries:
            saved = entry._replace(id=str(len(seen)), time=f"{number:04}")
            seen.setdefault((entry.text, entry.trail), saved)
    return seen.values()


def main(clones):
    counts = Counter()
    for line in REPOSITORIES.read_text(encoding="utf-8").splitlines():
        repository, commit, path = line.split()
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder, "project")
            lay_out(clones / repository.replace("/", "+"), commit, path, project)
            with Memory(project, dirs=Dirs.under(Path(folder, "home"))) as memory:
                counts["files"] += len(list(memory.documents("local")))
                counts["entries"] += len(memory.entries())
                found = [(str(finding.kind), finding) for finding in review(memory)]
            found += [("replayed", f) for f in find_conflicts(replayed(project, commit, path))]
        for kind, finding in found:
            counts[kind] += 1
            print(f"{repository} {kind}: {finding.reason}")
            for entry in finding.entries[:3]:
                print(f"    {entry.place} {mask(entry.trail)!r} {mask(entry.text)[:300]!r}")
    for what, count in sorted(counts.items()):
        print(f"{count:>6} {what}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
