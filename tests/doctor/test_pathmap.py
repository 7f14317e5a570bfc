"""Each test breaks one real thing, and expects its layer, its cause and a fix."""

import json
import os
import shutil
import sys

import pytest

from glmem import __version__
from glmem.agent.pi import install
from glmem.doctor.checks.pi import original_warning
from glmem.doctor.pathmap import survey
from glmem.doctor.report import Layer, Status, Way
from glmem.store.creation import init_project
from glmem.store.memory import Memory
from tests.support.stores import posix_only, stamped, write

pytestmark = pytest.mark.usefixtures("extension")
TOOL = 'export default (pi) => pi.registerTool({ name: "memory_write" });'


def problems(directory="."):
    with Memory(directory) as memory:
        return survey(memory).problems


def expect(layer, cause, fix, *, broken=True, directory="."):
    (problem,) = problems(directory)
    assert (problem.layer, problem.broken) == (layer, broken), problem
    assert cause in problem.message
    assert fix in problem.fix


def servers(command, *arguments, **more):
    return {"mcpServers": {"glmem": {"command": str(command), "args": list(arguments), **more}}}


def test_a_way_in_without_a_caller_is_shown_as_that_and_is_no_problem(memory, agent):
    assert survey(memory).problems == ()
    callers = [route.cells[Layer.CALLER].status for route in survey(memory).routes]
    assert callers == [Status.UNUSED] * 3
    agent.add("Saved by pi.")
    path_map = survey(memory)
    assert "last called" in path_map.route(Way.PI).cells[Layer.CALLER].summary
    assert path_map.status(Way.MCP, Layer.CALLER) is Status.UNUSED


def test_a_missing_extension_is_broken_unless_another_way_is_in_use(extension, project):
    extension.unlink()
    expect("declared", "not installed", "glmem install")
    write(project / ".mcp.json", json.dumps(servers(sys.executable, "-m", "glmem", "mcp")))
    assert problems() == ()


def test_the_extension_is_in_another_agent_folder(memory, home, extension, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / ".pi/work"))
    expect("declared", f"another agent folder, {home / '.pi/agent'}", "PI_CODING_AGENT_DIR")
    install.install(memory)
    extension.unlink()
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    expect("declared", f"another agent folder, {home / '.pi/work'}", "glmem install")


@pytest.mark.parametrize(
    ("rules", "disabled"),
    [
        (["-extensions/glmem.js"], True),
        (["-~/.pi/agent/extensions/glmem.js"], True),
        (["!*.js"], True),
        (["!**/glmem*", "+./extensions/glmem.js"], False),
        (["!*.ts", "-glmem.js", 7], False),
    ],
)
def test_the_extension_is_disabled_in_pis_settings(home, rules, disabled):
    write(home / ".pi/agent/settings.json", json.dumps({"extensions": rules}))
    if disabled:
        expect("declared", "disabled", "pi config")
    else:
        assert problems() == ()


@pytest.mark.parametrize(
    ("old", "new", "layer", "cause"),
    [
        (f'"version": "{__version__}"', '"version": "0.0.1"', "declared", "outdated"),
        ("hello: 30000", "hello: 1", "declared", "outdated"),
        (json.dumps(sys.executable), '"/gone/bin/python"', "entry", "gone: /gone/bin/python"),
        ("const GLMEM", "const OTHER", "declared", "damaged"),
    ],
    ids=["version", "code", "interpreter", "foreign"],
)
def test_the_extension_is_outdated_or_its_interpreter_is_gone(
    memory, extension, old, new, layer, cause
):
    write(extension, extension.read_text("utf-8").replace(old, new))
    expect(layer, cause, "glmem install")
    assert survey(memory).status(Way.PI, Layer(layer)) is Status.BROKEN
    assert survey(memory).status(Way.MCP, Layer(layer)) is Status.OK


def test_the_original_is_installed_as_well(home, project):
    assert original_warning(project) == ""
    write(home / ".pi/agent/settings.json", '{"packages": ["npm:pi-gl-mem", "npm:pi-themes"]}')
    write(home / ".pi/agent/npm/node_modules/pi-gl-mem/index.ts", TOOL)
    expect("declared", "both inject", "pi uninstall npm:pi-gl-mem")
    assert "flags only at start" in original_warning(project)


def test_another_memory_extension_is_known_by_its_name_or_its_tools(home, project):
    settings = write(home / ".pi/agent/settings.json", '{"packages": ["npm:@askjo/pi-mem@1.2"]}')
    expect("declared", "Another memory extension", "pi uninstall npm:@askjo/pi-mem@1.2")
    write(settings, '{"packages": [{"source": "npm:pi-memory", "extensions": []}, "npm:member"]}')
    assert problems() == ()
    write(home / ".pi/agent/npm/node_modules/member/src/index.ts", TOOL)
    expect("declared", "npm:member", "pi uninstall")
    write(settings, '{"packages": ["npm:memory-meter"]}')
    expect("declared", "may be another", "pi uninstall", broken=False)
    settings.unlink()
    expect("declared", "brain.ts", str(write(project / ".pi/extensions/brain.ts", TOOL)))


def test_the_project_is_not_initialised(root, glmem):
    shutil.rmtree(root)
    expect("storage", "not initialised", "glmem init")
    glmem("config", "set", "global_everywhere", "true")
    expect("storage", "not initialised", "glmem init", broken=False)


def test_a_nested_store_hides_the_parents(project):
    init_project(project / "api")
    expect("storage", f"hides its parent's in {project}", "remove", directory=project / "api")
    assert problems() == ()


@pytest.mark.parametrize("place", ["../topic", "trees/topic"])
def test_a_worktree_with_its_own_store_is_a_notice(git, project, place):
    write(project / ".git/info/exclude", ".pi-gl-mem/")
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", place)
    assert problems(place) == ()
    init_project(project / place)
    expect("storage", "worktree", "remove", broken=False, directory=place)


def test_a_flag_is_off_in_the_file_or_by_a_variable(memory, monkeypatch):
    memory.set_injection({"global": False})
    expect("storage", "injectGlobal is off", "glmem inject --global on", broken=False)
    assert (
        "MEMORY.md: not injected" in survey(memory).route(Way.PI).cells[Layer.STORAGE].evidence[0]
    )
    memory.history.undo()
    monkeypatch.setenv("GLMEM_INJECT_LOCAL", "0")
    expect("storage", "injectLocal is off", "Unset GLMEM_INJECT_LOCAL", broken=False)


def test_settings_are_broken(memory, root):
    settings = write(root / "pi_gl_settings.json", '{\n"injectLocal": maybe}')
    expect("storage", "pi_gl_settings.json, line 2", "Correct")
    settings.unlink()
    write(memory.dirs.config / "config.toml", "budget = [")
    expect("storage", "not valid TOML", "config.toml")


def test_the_budget_leaves_the_persons_entries_out(root):
    write(
        root / "MEMORY.md",
        stamped(*(f"Rule number {n} of the shop." for n in range(200)), tag="human"),
    )
    write(root / "pi_gl_settings.json", '{"budget": 500}')
    expect(
        "storage",
        "budget of 500 tokens leaves out",
        "glmem config set budget 1000 --project",
        broken=False,
    )


@posix_only
@pytest.mark.parametrize("name", [".", "MEMORY.md", "daily"])
def test_the_store_is_read_only(root, name):
    (root / name).chmod(0o555)
    expect("storage", f"{root / name} is read-only", "writable")
    (root / name).chmod(0o755)


@posix_only
def test_a_store_that_is_read_only_throughout_is_one_problem(memory, root):
    paths = [root, *root.iterdir()]
    for path in paths:
        path.chmod(0o555)
    assert sum("read-only" in problem.message for problem in survey(memory).problems) == 1
    for path in paths:
        path.chmod(0o755)


def test_a_corrupt_journal_is_named_and_left_where_it_is(memory):
    write(memory.database.path, "not a database" * 100)
    expect("storage", "journal", "move that file away")
    assert set(os.listdir(memory.dirs.data)) == {memory.database.path.name, "trust"}


def test_a_store_that_git_tracks_or_does_not_ignore_is_a_notice(git, project):
    (project / ".pi-gl-mem" / ".gitignore").unlink()
    expect("storage", "not ignored", "glmem init", broken=False)
    git("add", ".")
    write(project / ".gitignore", ".pi-gl-mem/\n")
    expect("storage", "tracked by git", "git rm -r --cached", broken=False)
    git("rm", "-r", "--cached", ".pi-gl-mem")
    assert problems() == ()


@pytest.mark.parametrize(
    ("program", "file"),
    [
        ("pi", ".pi/agent/mcp.json"),
        ("pi", "code/shop/.pi/mcp.json"),
        ("Claude Code", ".claude.json"),
        ("Claude Code", "code/shop/.mcp.json"),
        ("Codex", ".codex/config.toml"),
    ],
)
def test_an_mcp_client_points_to_a_missing_command(memory, home, program, file):
    def configure(command):
        toml = f"[mcp_servers.glmem]\ncommand = {json.dumps(command)}\nargs = ['mcp']"
        write(home / file, toml if program == "Codex" else json.dumps(servers(command, "mcp")))

    configure("/gone/glmem")
    expect("caller", "missing command: /gone/glmem", '"command"')
    configure(sys.executable)
    assert problems() == ()
    caller = survey(memory).route(Way.MCP).cells[Layer.CALLER]
    assert caller.summary == f"{program}; has never called from this project"


@posix_only
def test_mcp_configurations_are_read_as_their_clients_read_them(home, project, monkeypatch):
    def configure(config):
        write(home / ".claude.json", json.dumps({"projects": {str(project): config}}))

    script = write(home / "bin/glmem", "#!/gone/python\n")
    script.chmod(0o755)
    monkeypatch.setenv("TOOLS", str(script.parent))
    configure(servers("${TOOLS}/glmem", "mcp"))
    expect("caller", "/gone/python, the interpreter of", '"command"')
    configure(servers(sys.executable, "-m", "glmem", "-C", str(home), "mcp"))
    expect("storage", "does not use this project's store", "-C", broken=False)
    for harmless in (
        servers("gone", enabled=False),
        {"mcpServers": {"a": {"command": "gone", "args": ["code/glmem"]}, "glmem": 3}},
    ):
        configure(harmless)
        assert problems() == ()
    write(home / ".claude.json", '{"mcpServers": {"glmem": ')
    expect("caller", "cannot read", "Correct")
