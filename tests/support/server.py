"""A real `glmem serve` on a free port, and real clients for each way in."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

GLMEM = (sys.executable, "-m", "glmem")


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen
    port: int
    token: str

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        return {"GLMEM_URL": self.url, "GLMEM_TOKEN": self.token}

    def request(self, method, path, body=None, **headers):
        """Gives the status and the JSON answer. A header given as None is left out."""
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, {k: v for k, v in headers.items() if v})
            response = connection.getresponse()
            return response.status, json.loads(response.read())


@contextmanager
def serving(project, token="a-token-for-tests"):
    """With `token=None` the server makes its own."""
    with subprocess.Popen(
        [*GLMEM, "serve", "--port", "0"],
        cwd=project,
        env=os.environ | ({"GLMEM_TOKEN": token} if token else {}),
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
            source = process.stdout.readline().removeprefix("The token is in ").strip()
            yield Server(process, port, token or Path(source).read_text().strip())
        finally:
            process.terminate()


def mcp_on_stdio(folder, mode="auto"):
    from mcp import Client, StdioServerParameters

    command = StdioServerParameters(
        command=GLMEM[0], args=[*GLMEM[1:], "mcp"], cwd=folder, env=dict(os.environ)
    )
    return Client(command, mode=mode)


@asynccontextmanager
async def mcp_on_http(server, mode="auto"):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {server.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as web,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=web), mode=mode) as client,
    ):
        yield client
