"""The real pi, installed once into a cache folder, and fixtures that run it. Run it to install ahead."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.pi_rig import PiRig

VERSIONS = ("1.11.0", "0.79.8")
_OLDEST_NODE = (22, 19)
# Taken at import, before any test replaces HOME: npm and micromamba need the user's settings.
_REAL_ENV = dict(os.environ)
_CACHE = Path(os.environ.get("GLMEM_TEST_CACHE") or user_cache_path("glmem-tests"))
COMPILED = str(_CACHE / "compiled")


class PiUnavailableError(Exception):
    pass


def _run(*command, path=_REAL_ENV["PATH"]):
    done = subprocess.run(
        command, env=_REAL_ENV | {"PATH": path}, capture_output=True, text=True, timeout=600
    )
    if done.returncode:
        raise PiUnavailableError(f"`{Path(command[0]).name}` failed: {done.stderr[-500:]}")
    return done.stdout


def _install_once(folder, install):
    _CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install()
            (folder / ".complete").touch()


@cache
def search_path():
    """A PATH on which Node is new enough for pi."""
    path = _REAL_ENV["PATH"]
    if (node := shutil.which("node", path=path)) and shutil.which("npm", path=path):
        major, minor = _run(node, "--version").lstrip("v").split(".")[:2]
        if (int(major), int(minor)) >= _OLDEST_NODE:
            return path
    if not (mamba := shutil.which("micromamba", path=path)):
        raise PiUnavailableError("pi needs Node 22.19+, and neither it nor micromamba is on PATH.")
    folder = _CACHE / "node"
    create = (mamba, "create", "-y", "-p", folder, "-c", "conda-forge", "nodejs=24")
    _install_once(folder, lambda: _run(*create))
    return f"{folder if sys.platform == 'win32' else folder / 'bin'}{os.pathsep}{path}"


def installed_program(name, version, program):
    """Its executable in the cache, or None. It runs with `search_path()` as its PATH."""
    folder = _CACHE / f"{name}-{version}"
    is_complete = (folder / ".complete").exists()
    return shutil.which(program, path=folder / "node_modules" / ".bin") if is_complete else None


def install_package(name, version, package, *flags):
    folder, path = _CACHE / f"{name}-{version}", search_path()
    npm = (shutil.which("npm", path=path), "install", "--prefix", folder, "--no-audit", "--no-fund")
    _install_once(folder, lambda: _run(*npm, *flags, f"{package}@{version}", path=path))


def install_pi(version):
    install_package("pi", version, "@earendil-works/pi-coding-agent", "--ignore-scripts")
    return installed_program("pi", version, "pi")


def unavailable(reason):
    (pytest.fail if _REAL_ENV.get("CI", "").lower() == "true" else pytest.skip)(reason)


def _use(version, monkeypatch):
    try:
        binary = install_pi(version)
    except PiUnavailableError as error:
        unavailable(str(error))
    node = os.path.dirname(shutil.which("node", path=search_path()))
    monkeypatch.setenv("PATH", node, prepend=os.pathsep)
    monkeypatch.setenv("PI_BIN", binary)
    # Node keeps pi's compiled code there, which halves every start but the first.
    monkeypatch.setenv("NODE_COMPILE_CACHE", COMPILED)
    return binary


@pytest.fixture(params=VERSIONS)
def pi_bin(request, monkeypatch):
    """Each version in turn, as `PI_BIN`, with its Node on PATH."""
    return _use(request.param, monkeypatch)


@pytest.fixture
def newest_pi(monkeypatch):
    return _use(VERSIONS[0], monkeypatch)


@pytest.fixture
def start_pi(home):
    """Starts the pi that `pi_bin` or `newest_pi` chose, and stops it after the test."""
    with ExitStack() as running:

        def start(*arguments, env=None, cwd=None):
            env = {"NODE_COMPILE_CACHE": COMPILED} | (env or {})
            return running.enter_context(PiRig(home, cwd or Path.cwd(), arguments, env))

        yield start


if __name__ == "__main__":
    search_path()
    with ThreadPoolExecutor() as pool:
        list(pool.map(install_pi, VERSIONS))
