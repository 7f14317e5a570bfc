"""The server that `GLMEM_URL` names. It is asked only how it is, which it does not record."""

from __future__ import annotations

import http.client
import json
import os
import re
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from glmem import __version__
from glmem.doctor.report import Layer, Problem, Way
from glmem.store.memory import Memory
from glmem.text.display import excerpt

_MAX_REPLY_BYTES = 4 * 1024 * 1024
_problem = partial(Problem, way=Way.HTTP)


def configured_url() -> str:
    return os.environ.get("GLMEM_URL", "").strip().rstrip("/")


def shown(url: str) -> str:
    """The address for display, without a password that may be in it."""
    return re.sub(r"//[^/]*@", "//", url)


def request(url: str, token: str, body: object = None, *, seconds: float) -> tuple[int, Any]:
    """The status and the decoded reply, None if that is not JSON. Raises OSError or ValueError.

    Not urllib, which would take the token along to a proxy or a redirect.
    """
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it is not an address such as http://127.0.0.1:7437")
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    try:
        with closing(kind(parts.hostname, parts.port, timeout=seconds)) as connection:
            connection.request(method, parts.path, data, headers)
            response = connection.getresponse()
            status, raw = response.status, response.read(_MAX_REPLY_BYTES)
    except http.client.HTTPException as error:
        raise ValueError(f"it does not answer in HTTP ({type(error).__name__})") from None
    try:
        return status, json.loads(raw)
    except (ValueError, RecursionError):
        return status, None


def check(memory: Memory, url: str) -> tuple[str, list[Problem]]:
    """One line on how the server is, and what is wrong with it."""
    name, token = f"GLMEM_URL ({shown(url)})", os.environ.get("GLMEM_TOKEN", "").strip()
    restart = "Run `glmem serve` in the project and check the port, or unset GLMEM_URL."
    try:
        sendable = token if re.fullmatch(r"[!-~]+", token) else ""
        status, health = request(f"{url}/health", sendable, seconds=15)
    except (OSError, ValueError) as error:
        return "down", [_problem(Layer.ENTRY, f"{name} is down: {error}.", restart)]
    if status == 401:
        what = (
            "rejects the token in GLMEM_TOKEN"
            if token
            else "needs a token, and GLMEM_TOKEN is not set"
        )
        fix = "Set GLMEM_TOKEN to the server's token: `glmem serve` says where it is as it starts."
        return "rejects the token", [_problem(Layer.CALLER, f"{name} {what}.", fix)]
    if status != 200 or not isinstance(health, dict) or not {"project", "version"} <= set(health):
        reason = health.get("text", "") if isinstance(health, dict) else ""
        message = f"{name} does not answer as glmem: status {status}. {excerpt(str(reason), 200)}"
        return "is not glmem", [_problem(Layer.ENTRY, message.strip(), restart)]
    served, version = (
        excerpt(str(health["project"] or "global memory only"), 300),
        health["version"],
    )
    problems = []
    if memory.project and health["project"] != str(memory.project):
        message = f"{name} serves another project, {served}, so pi's writes miss {memory.project}."
        problems.append(_problem(Layer.STORAGE, message, restart))
    if version != __version__:
        message = f"{name} runs glmem {version!s:.20}, and this is {__version__}."
        problems.append(_problem(Layer.ENTRY, message, "Upgrade the older one.", broken=False))
    return f"answers: glmem {version!s:.20}, serving {served}", problems
