"""Repositories made with the real git, and glmem's commands run in this process."""

import shutil
import subprocess
from pathlib import Path

import pytest

from glmem.cli import setup
from glmem.cli.main import main
from glmem.store.memory import Memory
from glmem.store.model import Actor, Who
from tests.support.stores import write

_GIT = shutil.which("git")


class Checkout:
    def __init__(self, path):
        self.path, self.root = path, path / ".pi-gl-mem"

    def git(self, *arguments, check=True, env=None):
        done = subprocess.run(
            [_GIT, *map(str, arguments)], cwd=self.path, capture_output=True, text=True, env=env
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def commit(self, files=None):
        """Write these files of the store, or delete them with None, and commit everything."""
        for name, content in (files or {}).items():
            (self.root / name).unlink() if content is None else write(self.root / name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")

    def clone(self, path):
        self.git("clone", "-q", ".", path)
        return Checkout(path)

    def worktree(self, name):
        self.git("worktree", "add", "-q", self.path.with_name(name))
        return Checkout(self.path.with_name(name))

    def tracked(self):
        return [name.removeprefix(".pi-gl-mem/") for name in self.git("ls-files").stdout.split()]


@pytest.fixture
def repo(home):
    """An empty repository, without a store."""
    if not _GIT:
        pytest.skip("needs git")
    write(home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    (path := home / "code" / "repo").mkdir(parents=True)
    Checkout(path).git("init", "-q", "-b", "main")
    return Checkout(path)


@pytest.fixture
def opened():
    """Opens the memory of a checkout or folder afresh, as a new process would."""
    memories = []

    def open_memory(where, *, agent=False):
        actor = Actor(Who.AGENT, "pi", "019ee9a1") if agent else Actor()
        memories.append(Memory(where if isinstance(where, Path) else where.path, actor=actor))
        return memories[-1]

    yield open_memory
    for memory in memories:
        memory.close()


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command in a checkout, from the person's own shell. Gives all that it printed."""
    for name in (*setup.AGENT_VARIABLES, "CLAUDECODE"):
        monkeypatch.delenv(name, raising=False)

    def run(checkout, *arguments, status=0):
        monkeypatch.chdir(checkout.path)
        with pytest.raises(SystemExit) as exit:
            main(list(arguments))
        printed = "".join(capsys.readouterr())
        monkeypatch.chdir(Path.home())
        assert (exit.value.code or 0) == status, printed
        return printed

    return run


@pytest.fixture
def shared(repo, run):
    """A repository with a shared store, committed."""
    run(repo, "init", "--shared", "--yes")
    repo.commit()
    return repo
