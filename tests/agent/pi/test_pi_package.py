"""`pi install` with this repository, in the real pi."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from glmem import __version__
from glmem.agent.pi.install import install
from tests.support.pi_probes import notices, rebind, save, uses_both_versions, uses_newest
from tests.support.stores import texts, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX scripts")

CHECKOUT = Path(__file__).resolve().parents[3]
# Stands in for uv, which would need the network: it checks the call, and runs our own Python.
UV = f"""#!/bin/sh
[ "$1" = run ] && [ -f package.json ] || exit 1
while [ "$1" != python ]; do shift || exit 1; done
shift
exec "{sys.executable}" "$@"
"""


@pytest.fixture
def programs(home):
    """A folder for PATH that has what pi needs, and neither glmem nor uv."""

    def link():
        (folder := home / "bin").mkdir()
        for name in ("node", "npm", "git", "sh", "env"):
            (folder / name).symlink_to(shutil.which(name))
        return folder

    return link


def pi_install(source):
    subprocess.run([os.environ["PI_BIN"], "install", source], check=True, capture_output=True)


def test_the_package_has_glmems_version():
    assert json.loads((CHECKOUT / "package.json").read_text("utf-8"))["version"] == __version__


@uses_both_versions
def test_it_uses_an_installed_glmem_else_uv_else_says_what_to_install(
    memory, project, programs, start_pi
):
    memory.add("Known.")
    write(project / "glmem/__init__.py", "raise SystemExit('shadowed')")
    pi_install(CHECKOUT)
    folder = programs()
    env = {"PATH": str(folder), "PYTHONPATH": "."}
    rig = start_pi(env=env)
    assert "Known." not in rig.say("one").text + rig.say("two").text
    assert ["Install uv" in notice and "\n" not in notice for notice in notices(rig)] == [True]

    write(folder / "uv", UV).chmod(0o755)
    assert "Known." in start_pi(env=env).say("one", save("By uv.")).system
    (folder / "uv").unlink()
    (folder / "glmem").symlink_to(Path(sys.executable).with_name("glmem"))
    assert "Known." in start_pi(env=env).say("one", save("By glmem.")).system
    assert texts(memory.entries()) == ["Known.", "By uv.", "By glmem."]


@uses_newest
def test_from_a_git_url_and_by_glmem_install_it_loads_once(memory, home, start_pi):
    memory.add("Known.")
    origin = home / "served" / "someone" / "glmem.git"
    shutil.copytree(CHECKOUT / "src/glmem/agent/pi", origin / "src/glmem/agent/pi")
    shutil.copy(CHECKOUT / "package.json", origin)
    write(
        home / ".gitconfig",
        f'[url "file://{home}/served/"]\ninsteadOf = https://example.invalid/\n',
    )
    who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*who, "commit", "-m", "x"]):
        subprocess.run(["git", *command], cwd=origin, check=True, capture_output=True)
    pi_install("https://example.invalid/someone/glmem.git")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert start_pi(env=path).say("one").text.count("Known.") == 1
    install(memory)
    rig = start_pi(env=path)
    assert rig.say("one", save("Once.")).text.count("Known.") == 1
    rig.command("new_session")
    assert rig.say("two").text.count("Known.") == 1
    assert (texts(memory.entries()), notices(rig)) == (["Known.", "Once."], [])


@uses_newest
def test_when_glmem_is_gone_the_message_says_how_to_remove_the_extension(memory, home, start_pi):
    install(memory)
    rebind(home / "removed" / "python")
    rig = start_pi()
    rig.say("one")
    assert [f"delete {home}/.pi/agent/extensions/glmem.js" in n for n in notices(rig)] == [True]
