"""What `install` and `uninstall` do to a client's files."""

import json
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmem.agent.hooks import config_edit
from glmem.agent.hooks.client import NAMES, named
from glmem.agent.hooks.install import Setup, apply
from glmem.store.disk.locations import Dirs
from glmem.store.errors import GlmemError
from tests.support.stores import posix_only, tree, write

THEIR_HOOK = '{"hooks": [{"type": "command", "command": "notify-send 안녕"}]}'
JSON_FILES = {
    "empty": "{\n}\n",
    "no text": "",
    "spread out": '{\n  "hooks" : {\n  },\n  "mcpServers":{ "glmem":{"args":[ "mcp" ]} }\n}\n',
    "one line": '{"model":"x","hooks":{"Stop":[]}}',
    "empty tables": '{\n  "hooks": {},\n  "mcpServers": {},\n  "permissions": { "allow": [] }\n}\n',
    "comments": (
        '// Mine.\n{\n\t"hooks": {\n'
        f'\t\t"SessionStart": [\n\t\t\t{THEIR_HOOK} // First.\n\t\t],\n'
        f'\t\t"BeforeAgent": [{THEIR_HOOK}] /* Last. */\n\t}},\n'
        '\t"permissions": {"allow": ["Bash(ls)", "mcp__glmem"]},\n'
        '\t"mcpServers": {\n\t\t// None yet.\n\t},\n}\n'
    ),
    "windows": '\ufeff{\r\n    "env": {\r\n        "A": "https://b"\r\n    }\r\n}',
    "by hand": '{"mcpServers": {\n  "glmem": {"command": "glmem", "args": ["mcp"], "env": {"A": "b"}}\n}}',
}
TOML_FILES = {
    "empty": "\n",
    "no text": "",
    "spread out": "[mcp_servers.glmem]\nargs=[\n  'mcp', # Mine.\n]\n",
    "one line": 'model = "x"',
    "empty tables": "[mcp_servers]\n",
    "comments": 'a = """\n[mcp_servers.glmem]\n""" # Mine.\n[mcp_servers.b]\nurl = "b"\n[tui]\n# Last.\n',
    "windows": '\ufeffmodel = "x"\r\n\r\n[tui]\r\nanimations = false\r\n',
    "by hand": '[mcp_servers.glmem]\ncommand = "glmem" # Mine.\nargs = ["mcp"]\n\n# Looks.\n[tui]\n',
}


def run(action, name):
    setup = apply(getattr(Setup, action), named(name), Dirs.default(), dry_run=False)
    return [change for file in setup.files for change in file.changes]


def files_of(name):
    return list(dict.fromkeys(named(name).files()))


def holds(after, before):
    if isinstance(before, dict):
        return all(key == "glmem" or holds(after[key], before[key]) for key in before)
    return after[: len(before)] == before if isinstance(before, list) else after == before


@pytest.mark.parametrize("shape", [None, *JSON_FILES])
@pytest.mark.parametrize("name", NAMES)
def test_install_keeps_the_rest_can_be_repeated_and_is_undone_to_the_byte(home, name, shape):
    for path in files_of(name) if shape else ():
        write(path, (TOML_FILES if path.suffix == ".toml" else JSON_FILES)[shape])
    before, theirs = tree(home), Setup(named(name), Dirs.default())
    assert run("install", name)
    ours, installed = Setup(named(name), Dirs.default()), tree(home)
    assert ours.has_hooks
    assert ours.servers.get((*ours.server_key, "command")) == sys.executable
    assert all(holds(a.value, b.value) for a, b in zip(ours.files, theirs.files, strict=True))
    assert (run("install", name), tree(home)) == ([], installed)
    assert run("uninstall", name)
    assert tree(home) == before
    assert run("uninstall", name) == []


@pytest.mark.parametrize(
    "table", ['mcp_servers = { a = { command = "a" } }', 'mcp_servers.a.url = "a"']
)
def test_codex_servers_may_be_written_inline_or_with_dots(table):
    config = write(files_of("codex")[1], f"{table}\nmodel = 'x'\n")
    before = tomllib.loads(config.read_text())
    run("install", "codex")
    assert set(tomllib.loads(config.read_text())["mcp_servers"]) == {"a", "glmem"}
    run("uninstall", "codex")
    assert tomllib.loads(config.read_text()) == before


def test_what_was_added_after_install_survives_uninstall():
    hooks, config = files_of("codex")
    write(config, 'model = "x"\n')
    run("install", "codex")
    later = "\n# My looks.\n[tui]\nanimations = false\n"
    write(config, f'{config.read_text()}\n[mcp_servers.glmem.env]\nA = "b"\n{later}')
    settings = json.loads(hooks.read_text())
    settings["hooks"]["SessionStart"][0]["hooks"].append({"command": "mine"})
    write(hooks, json.dumps(settings))
    run("uninstall", "codex")
    assert config.read_text() == f'model = "x"\n{later}'
    assert json.loads(hooks.read_text()) == {
        "hooks": {"SessionStart": [{"hooks": [{"command": "mine"}]}]}
    }


@pytest.mark.parametrize("action", [Setup.install, Setup.uninstall])
def test_what_the_client_writes_meanwhile_is_kept(action):
    path, meanwhile = files_of("claude-code")[1], [{"numStartups": 2}]
    if action is Setup.uninstall:
        run("install", "claude-code")

    def beside_the_client(setup):
        action(setup)
        if meanwhile:
            write(path, json.dumps(json.loads(setup.servers.as_read or "{}") | meanwhile.pop()))

    apply(beside_the_client, named("claude-code"), Dirs.default(), dry_run=False)
    assert json.loads(path.read_bytes())["numStartups"] == 2
    assert ("glmem" in path.read_text("utf-8")) == (action is Setup.install)


def test_an_install_from_elsewhere_is_replaced_where_it_stands(monkeypatch):
    hooks, config = files_of("codex")
    with monkeypatch.context() as other:
        other.setattr(sys, "executable", "/old place/python")
        run("install", "codex")
    settings = json.loads(hooks.read_text())
    settings["hooks"]["SessionStart"].append(json.loads(THEIR_HOOK))
    write(hooks, json.dumps(settings))
    run("install", "codex")
    assert "old place" not in hooks.read_text() + config.read_text()
    ours, theirs = json.loads(hooks.read_text())["hooks"]["SessionStart"]
    assert ("glmem" in str(ours), theirs) == (True, json.loads(THEIR_HOOK))


@pytest.mark.parametrize("action", ["install", "uninstall"])
@pytest.mark.parametrize("text", ['{"a": ', "[1]", "\xff\x00"])
@pytest.mark.parametrize(("name", "which"), [("claude-code", 0), ("claude-code", 1), ("codex", 1)])
def test_a_file_that_cannot_be_parsed_is_named_and_nothing_changes(home, name, which, text, action):
    path = write(files_of(name)[which], text if text != "[1]" or name != "codex" else "[1")
    before = tree(home)
    with pytest.raises(GlmemError, match=path.name):
        run(action, name)
    assert tree(home) == before


def test_a_table_of_the_wrong_kind_is_refused(home):
    write(files_of("gemini")[0], '{"hooks": ["x"]}')
    with pytest.raises(GlmemError, match='"hooks" is not a table'):
        run("install", "gemini")


@posix_only
def test_a_link_stays_a_link_with_its_mode_and_a_read_only_file_stops_everything(home):
    settings, servers = files_of("claude-code")
    kept = write(home / "dotfiles/settings.json", "{}")
    settings.parent.mkdir()
    settings.symlink_to(kept)
    kept.chmod(0o640)
    write(servers, "{}").chmod(0o400)
    with pytest.raises(GlmemError, match="read-only"):
        run("install", "claude-code")
    assert kept.read_text() == "{}"
    servers.chmod(0o600)
    run("install", "claude-code")
    assert (settings.is_symlink(), kept.stat().st_mode & 0o777) == (True, 0o640)
    assert "SessionStart" in kept.read_text()


def test_the_clients_folders_may_be_moved(home, monkeypatch):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(variable, str(home / "moved"))
    for name in NAMES:
        run("install", name)
    assert set(tree(home)) == {
        f"moved/{name}"
        for name in (
            *("settings.json", ".claude.json", "hooks.json", "config.toml"),
            ".gemini/settings.json",
        )
    }


def test_the_command_shows_each_change_and_what_is_left_to_the_person(glmem, home):
    write(home / ".codex/config.toml", "[features]\nhooks = false\n")
    before = tree(home)
    dry = glmem("install", "codex", "--dry-run").stdout
    assert tree(home) == before
    done = glmem("install", "codex")
    for said in (dry, done.stdout):
        assert all(
            part in said for part in ("add hooks.SessionStart", "mcp_servers.glmem", "/hooks")
        )
    assert "Codex runs no hooks" in done.stderr
    assert "hooks = false" in (home / ".codex/config.toml").read_text()
    assert "remove mcp_servers.glmem" in glmem("uninstall", "codex", "--dry-run").stdout
    assert "claude-code" in glmem("install", "claude", status=2).stderr
    assert "Would write" in glmem("install", "--dry-run").stdout
    assert not (home / ".pi").exists()


values = st.recursive(
    st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab/"', max_size=3), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.text("ab", max_size=2), values), values, st.sampled_from([None, 1, "\t"]))
def test_adding_to_any_json_and_removing_again_gives_the_same_bytes(document, value, indent):
    data = json.dumps(document, indent=indent).encode()
    added = config_edit.json_add(data, ("new",), value)
    assert json.loads(added) == document | {"new": value}
    assert config_edit.json_remove(added, ("new",)) == data
    for key in document:
        rest = {name: kept for name, kept in json.loads(added).items() if name != key}
        assert json.loads(config_edit.json_remove(added, (key,))) == rest
