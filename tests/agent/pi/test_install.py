import json
import sys

import pytest

from glmem import __version__
from glmem.agent.pi.install import extension_path, installed
from tests.support.stores import tree, write


def test_install_is_safe_to_repeat_and_uninstall_leaves_memory(home, glmem):
    assert "glmem init" in glmem("install").stdout
    found = installed()
    assert (found.version, found.python, found.current) == (__version__, sys.executable, True)
    assert found.path == home / ".pi/agent/extensions/glmem.js"
    memory = home / ".pi/agent/pi-gl-mem/MEMORY.md"
    assert memory.read_text() == ""
    write(memory, "Use pnpm.")
    before = tree(home)
    again = glmem("install")
    assert ("up to date" in again.stdout, again.stderr, tree(home)) == (True, "", before)
    glmem("uninstall")
    assert (installed(), memory.read_text()) == (None, "Use pnpm.")
    assert "Nothing to remove" in glmem("uninstall").stdout


def test_the_extension_follows_pis_folder_and_global_memory_does_not(home, glmem):
    glmem("install", env={"PI_CODING_AGENT_DIR": "~/elsewhere"})
    assert set(tree(home)) == {"elsewhere/extensions/glmem.js", ".pi/agent/pi-gl-mem/MEMORY.md"}


def test_an_older_extension_is_replaced(glmem):
    write(extension_path(), 'const GLMEM = {"version": "0.0.1", "command": ["/gone/python"]};\n')
    old = installed()
    assert (old.version, old.python, old.current) == ("0.0.1", "/gone/python", False)
    glmem("install")
    assert installed().current


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_someone_elses_file_is_left_alone(glmem, command):
    path = write(extension_path(), "// my own\n")
    assert "not glmem's extension" in glmem(command, status=1).stderr
    assert path.read_text() == "// my own\n"


@pytest.mark.parametrize(
    ("place", "package", "remedy"),
    [
        ("~/.pi/agent", "npm:@tanadeyu/pi-gl-mem", "`pi uninstall npm:@tanadeyu/pi-gl-mem`"),
        (".pi", {"source": "npm:@tanadeyu/pi-gl-mem@1.0.0"}, "pi-gl-mem@1.0.0 -l`"),
        ("~/.pi/agent", "npm:pi-gl-memory", ""),
    ],
)
def test_install_says_how_to_remove_the_original(home, project, glmem, place, package, remedy):
    folder = project / place.replace("~", str(home))
    write(folder / "settings.json", json.dumps({"packages": ["npm:other", package]}))
    warning = glmem("install").stderr
    assert remedy in warning
    assert ("clash" in warning, "global_everywhere" in warning) == (bool(remedy),) * 2
