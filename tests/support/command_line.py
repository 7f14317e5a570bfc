"""The command line, run inside the test's process: a subprocess for each call would take minutes."""

import contextlib
import gc
import io
import json
import shlex
import sys
from typing import NamedTuple
from unittest import mock

from glmem.cli.main import main
from tests.support.stores import write


class Done(NamedTuple):
    stdout: str
    stderr: str


def run(*arguments, status=0, input=""):
    out, err = io.StringIO(), io.StringIO()
    stdin = io.TextIOWrapper(io.BytesIO(input.encode()), encoding="utf-8")
    with (
        mock.patch("sys.stdin", stdin),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code or 0
        finally:
            gc.unfreeze()
            gc.enable()
    assert code == status, out.getvalue() + err.getvalue()
    return Done(out.getvalue(), err.getvalue())


def data(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def said(*arguments, **options):
    """The texts of the entries that a command prints."""
    return [entry["text"] for entry in data(*arguments, **options)]


def set_editor(monkeypatch, folder, code):
    """An editor that runs `code` with `path` as the file to edit."""
    script = write(
        folder / "editor.py", f"import sys, pathlib\npath = pathlib.Path(sys.argv[1])\n{code}"
    )
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, str(script)]))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
