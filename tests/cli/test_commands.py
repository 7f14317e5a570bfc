import json
import os
import subprocess
import sys

import pytest

from glmem import __version__
from tests.support.stores import stamped, texts, tree, write


def listed(glmem, *arguments):
    return json.loads(glmem(*arguments, "--json").stdout)


def test_version(glmem):
    assert glmem("--version").stdout == f"glmem {__version__}\n"


def test_init_asks_keeps_the_store_out_of_git_and_never_overwrites(glmem, home):
    root = home / ".pi-gl-mem"
    glmem("init")
    glmem("init", input="n\n")
    assert not root.exists()
    assert ".gitignore" in glmem("init", input="y\n").stdout
    assert sorted(os.listdir(root)) == [
        ".gitignore",
        "MEMORY.md",
        "SCRATCHPAD.md",
        "daily",
        "notes",
        "pi_gl_settings.json",
    ]
    write(root / "MEMORY.md", "mine")
    before = tree(home)
    alias = "from glmem.cli.main import init_main; init_main()"
    subprocess.run([sys.executable, "-c", alias, "--yes"], check=True, capture_output=True)
    assert tree(home) == before
    assert not (home / ".gitignore").exists()


def test_add_list_rm_and_undo(glmem, project, home):
    glmem("add", "everywhere", "--global", "--type", "Preferences")
    glmem("-C", project, "add", "-", "--note", "회의", input="한 줄\n둘", cwd=home)
    glmem("add", "today", "--daily")
    shared, log, note = listed(glmem, "list")
    assert list(shared) == [
        "id",
        "scope",
        "file",
        "line",
        "text",
        "time",
        "session",
        "type",
        "pinned",
        "headings",
        "lead_in",
        "cues",
        "before",
        "folder",
    ]
    assert (shared["scope"], shared["type"], shared["session"]) == ("global", "preference", "human")
    assert (note["file"], note["text"], log["file"][:6]) == ("notes/회의.md", "한 줄\n둘", "daily/")
    assert "둘" in glmem("rm", note["id"], shared["id"]).stdout
    assert listed(glmem, "list") == [log]
    assert "Deleted 2 entries" in glmem("undo").stdout
    assert listed(glmem, "list") == [shared, log, note]


def test_an_import_from_an_unknown_users_home_is_an_error_that_names_it(glmem, project):
    assert "~nowhere" in glmem("import", "pi-mem", "~nowhere", status=1).stderr


def test_rm_with_one_unknown_id_removes_nothing(glmem, memory):
    assert "nope" in glmem("rm", memory.add("stays").id, "nope", status=1).stderr
    assert texts(memory.entries()) == ["stays"]


def test_todo(glmem, project):
    for arguments in (
        ("add", "Ship it"),
        ("add", "README 갱신"),
        ("done", "SHIP"),
        ("done", "갱신"),
        ("undo", "readme"),
        ("clear-done",),
    ):
        glmem("todo", *arguments)
    assert listed(glmem, "todo") == [{"text": "README 갱신", "done": False}]


def test_inject_sets_flags_and_the_environment_overrides_them(glmem, root):
    assert listed(glmem, "inject", "--global", "off") == {
        "injectLocal": True,
        "injectGlobal": False,
    }
    assert (
        root / "pi_gl_settings.json"
    ).read_text() == '{"injectLocal":true,"injectGlobal":false}\n'
    assert (
        "on (set by GLMEM_INJECT_GLOBAL)"
        in glmem("inject", env={"GLMEM_INJECT_GLOBAL": "1"}).stdout
    )


def test_config_for_the_user_and_for_the_project(glmem, memory):
    glmem("config", "set", "budget", "500")
    glmem("config", "set", "budget", "0", "--project")
    assert (memory.config.budget, memory.settings().budget) == (500, 0)
    assert glmem("config", "get", "budget", "--project").stdout == "0\n"
    glmem("config", "set", "budget", "default", "--project")
    assert listed(glmem, "config", "list", "--project")["budget"] == 500
    glmem("config", "set", "budget", "default")
    assert "budget = 8000" in glmem("config", "list").stdout


def test_a_file_that_an_editor_wiped_is_restored(glmem, root):
    path = write(root / "MEMORY.md", stamped("a", "b"))
    glmem("list")
    path.write_text("")
    (change,) = listed(glmem, "history")
    assert "- b" in glmem("history", "--diff").stdout
    glmem("restore", change["id"])
    assert path.read_text() == stamped("a", "b")


def test_a_summary_that_is_cut_inside_a_credential_does_not_show_its_start(glmem, memory):
    token = "ghp_" + "a1B2c3" * 6
    memory.add(f"The release script signs in to GitHub with {token}")
    assert token[:10] not in glmem("history").stdout + glmem("undo").stdout


def test_a_diff_does_not_show_a_line_of_a_private_key(glmem, memory):
    old, new = "aB3/" * 16, "Zy9+" * 16
    edge = "-----{} RSA PRIVATE " + "KEY-----"
    key = "\n".join([edge.format("BEGIN"), "Qq1x" * 16, old, "Ww2y" * 16, edge.format("END")])
    memory.edit(memory.add(key), key.replace(old, new))
    shown = glmem("history", "--diff").stdout
    assert ("+ ••••" in shown, old[:8] in shown, new[:8] in shown) == (True, False, False)


def test_purge_asks_and_leaves_no_byte_in_any_file(glmem, memory, home):
    token = "ghp_" + "a1B2c3" * 6
    id = memory.add(f"deploy with {token}").id
    assert (
        token
        not in glmem("list").stdout + glmem("history").stdout + glmem("search", "deploy").stdout
    )
    glmem("purge", id, status=1)
    assert "transcripts" in glmem("purge", id, "--yes").stdout
    assert not any(token[4:16].lower().encode() in raw.lower() for raw in tree(home).values())


def test_escape_codes_never_reach_the_terminal(glmem, root):
    text = "[/x] \x1b[31m\x9b\u202e"
    write(root / "MEMORY.md", stamped(text))
    write(root / "SCRATCHPAD.md", f"- [ ] {text}")
    assert listed(glmem, "list")[0]["text"] == text
    for arguments in (
        ["list"],
        ["list", "--json"],
        ["todo"],
        ["context"],
        ["review"],
        ["search", "31m"],
    ):
        assert not {"\x1b", "\x9b", "\u202e"} & set(glmem(*arguments).stdout)


def test_korean_survives_an_ascii_locale(glmem, project):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    glmem("add", "한국어", env=ascii_only)
    assert "한국어" in glmem("list", env=ascii_only).stdout


def test_a_bad_file_is_named_and_the_others_are_listed(glmem, root):
    write(root / "notes" / "blob.md", bytes(500))
    write(root / "MEMORY.md", "fine")
    done = glmem("list")
    assert ("fine" in done.stdout, "blob.md is binary" in done.stderr) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (["add", "x"], 1, "glmem init"),
        (["add", "x", "--global", "--type", "nope"], 1, "fact, pattern"),
        (["add", "x", "--global", "--daily"], 2, "only one"),
        (["inject", "--local", "maybe"], 2, "--help"),
        (["config", "set", "budget", "lots"], 1, "whole number"),
        (["config", "set", "theme", "x", "--project"], 1, "only injectLocal"),
        (["-C", "~nowhere", "list"], 1, "nowhere"),
        (["config", "set", "keys.add", "ctrl+"], 1, "such as x"),
        (["projects", "--scan", "~nowhere"], 1, "nowhere"),
        (["undo"], 1, "Nothing"),
        ([], 1, "needs a terminal"),
    ],
)
def test_an_error_is_one_line_that_says_what_to_do(glmem, arguments, status, says):
    (line,) = glmem(*arguments, status=status).stderr.splitlines()
    assert says in line


@pytest.mark.parametrize(
    ("words", "offered"),
    [("glmem pu", "purge"), ("glmem todo cl", "clear-done"), ("glmem config get bu", "budget")],
)
def test_the_shell_completes_commands_and_settings(glmem, words, offered):
    asking = {
        "_GLMEM_COMPLETE": "complete_bash",
        "COMP_WORDS": words,
        "COMP_CWORD": str(words.count(" ")),
    }
    assert glmem(env=asking).stdout.split() == [offered]


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/zero")
@pytest.mark.parametrize(
    "command",
    [
        "glmem add -",
        "glmem rm -",
        "glmem rm --where fact",
        "glmem purge --text -y",
        "glmem context --prompt -",
        "glmem tool memory_save -",
        "glmem.agent.hooks claude",
    ],
)
def test_endless_input_is_refused_with_the_limit(root, command):
    before = write(root / "MEMORY.md", stamped("A fact")).read_bytes()
    with open("/dev/zero", "rb") as endless:
        done = subprocess.run(
            [sys.executable, "-m", *command.split()],
            stdin=endless,
            capture_output=True,
            text=True,
            cwd=root.parent,
            timeout=60,
        )
    assert "Standard input is over the limit of 64 MB." in done.stderr
    assert done.returncode == (0 if "hooks" in command else 1)  # A hook never stops its client.
    assert (root / "MEMORY.md").read_bytes() == before
