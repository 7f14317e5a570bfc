"""Completion, and what is said about a command line that is not understood."""

import gc
import re
import subprocess
import sys

import pytest
import typer

from glmem.cli.app import _app_for, app
from glmem.cli.main import main
from tests.support.command_line import run
from tests.support.stores import write


@pytest.fixture
def offered(monkeypatch):
    def complete(*words):
        monkeypatch.setenv("_GLMEM_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", "\n".join(["glmem", *map(str, words)]))
        monkeypatch.setenv("COMP_CWORD", str(len(words)))
        return run().stdout.splitlines()

    return complete


def test_bash_is_offered_ids_types_notes_tools_and_filters(
    offered, memory, root, home, monkeypatch
):
    id = memory.add("text").id
    write(root / "notes" / "회의 록.md", "")
    assert offered("pin", id[:3]) == [id]
    assert offered("type", id, "wo") == offered("add", "--type", "wo") == ["workflow"]
    assert offered("tool", "memory_r") == ["memory_recall"]
    assert offered("list", "is", ":", "om") == ["omitted"]
    assert offered("list", "scope", ":") == ["global", "local"]
    monkeypatch.chdir(home)
    assert offered("-C", memory.project.as_posix(), "move", id, "--note", "") == ["회의\\ 록"]
    assert offered("add", "--note", "") == [""]


def test_stored_text_is_never_code_for_zsh(memory, root, monkeypatch):
    memory.add("run $(date) `date` \"it\" 'now' [/x] \\ ;")
    write(root / "notes" / "a$(date).md", "")
    monkeypatch.setenv("_GLMEM_COMPLETE", "complete_zsh")
    monkeypatch.setenv("_TYPER_COMPLETE_ARGS", "glmem show ")
    assert '"run date date it now /x"' in run().stdout
    monkeypatch.setenv("_TYPER_COMPLETE_ARGS", "glmem add --note a")
    assert "date" not in run().stdout


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["lst"], "No such command 'lst'. Did you mean 'list'? See `glmem --help`."),
        (["pin"], "Give either ids or --where QUERY. See `glmem pin --help`."),
        (
            ["add", "- item"],
            "Text that starts with a dash goes after `--`. See `glmem add --help`.",
        ),
        (["import"], "Choose from: pi-mem, pi-memory, "),
    ],
)
def test_a_mistake_in_usage_is_told_in_plain_sentences(arguments, line):
    assert line in run(*arguments, status=2).stderr


def test_a_group_without_a_command_prints_its_help_in_lines():
    assert "\nCommands:\n" in run("semantic", status=2).stdout


def test_help_gives_each_command_one_whole_line_at_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    root = typer.main.get_command(app)
    groups = {(name,): c for name, c in root.commands.items() if hasattr(c, "commands")}
    for path, group in {(): root, **groups}.items():
        text = run(*path, "--help").stdout
        for name in group.commands:
            (line,) = re.findall(rf"^  {name}  .*", text, re.MULTILINE)
            assert re.fullmatch(r".{,78}[^.]\.", line), line


def test_help_groups_the_commands_with_the_everyday_ones_first():
    text = run("--help").stdout
    marks = ("\nFind and read:", "\n  search ", "\n  add ", "\nSet up:", "\n  init ", "\n  mcp ")
    assert sorted(marks, key=text.index) == list(marks)


def test_only_the_named_commands_group_is_prepared():
    assert len(_app_for(["-C", "list", "inject"]).registered_groups) == 1
    assert _app_for(["--help"]) is app


def test_one_setting_as_json():
    assert run("config", "get", "day_boundary", "--json").stdout == '"utc"\n'


def test_a_closed_input_is_no_consent(memory, monkeypatch, capsys):
    memory.add("stays")
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(SystemExit):
        main(["rm", "--where", "stays"])
    sys.stdin.close()
    gc.unfreeze()
    assert "Nothing was removed" in capsys.readouterr().err


def test_running_out_of_memory_is_one_line(project, monkeypatch):
    monkeypatch.setattr("glmem.store.memory.Memory.documents", lambda _: [bytearray(1 << 62)])
    (line,) = run("list", status=1).stderr.splitlines()
    assert "Out of memory" in line


def test_help_and_each_command_wait_for_no_other_command_s_modules():
    script = "import sys, glmem.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.split(".")[1] for name in loaded if name.startswith("glmem.")}
    assert packages == {"cli", "store", "safety", "text"}
    assert "glmem.store.memory" not in loaded
