"""What the proof tries through Claude Code, Codex or Gemini CLI: one prompt, in a throwaway home."""

from __future__ import annotations

import secrets

from glmem.agent.hooks.setup import commands
from glmem.agent.hooks.setup.config_file import ConfigFile
from glmem.agent.hooks.setup.installing import Setup
from glmem.agent.registry import TOOLS
from glmem.doctor.proof.round_trip import Outcomes
from glmem.doctor.proof.sandbox import Sandbox
from glmem.doctor.proof.scripted_clients import DIALECTS, request_text, run_client
from glmem.doctor.report import Layer
from glmem.store.format import names

CLIENT_STEPS = {
    "starts and offers the tools": Layer.CALLER,
    "gives the model the snapshot, once": Layer.ENTRY,
    "recalls a note for the prompt": Layer.ENTRY,
    "saves a marker without asking": Layer.CALLER,
}


def client_outcomes(setup: Setup, program: str, box: Sandbox) -> Outcomes:
    client = setup.client
    told, noted, saved = (str(secrets.randbelow(10**9) + 10**9) for _ in range(3))
    (box.store / names.MEMORY).write_text(f"The harbour number is {told}.")
    (box.store / "notes" / "lamp.md").write_text(f"Polish the lighthouse lamp with cloth {noted}.")
    _copy_glmem_alone(setup, box)
    save = DIALECTS[client.name].memory_tool + "memory_save", {"content": f"The buoy is {saved}."}
    prompt = "Polish the lighthouse lamp."
    requests = run_client(client.name, program, prompt, [save], box.project, box.env)
    text = next((text for text in map(request_text, requests) if "memory_save" in text), "")
    missing = ", ".join(name for name in TOOLS if name not in text)
    about = f"through the real {client.label}, {program}"
    yield not missing, f"{missing} not offered; {about}" if missing else about
    count = text.count(told)
    yield count == 1, "" if count == 1 else f"the model was told the marker {count} times"
    yield noted in text, "" if noted in text else "the note is not in what the model was told"
    is_saved = saved in (box.store / names.MEMORY).read_text()
    yield is_saved, "" if is_saved else "the call was not allowed, or did not reach the store"


def _copy_glmem_alone(setup: Setup, box: Sandbox) -> None:
    """Copy glmem's hooks and server as installed. No other hook or server of the person's may run."""
    client = setup.client
    paths = client.paths(box.home, None)
    files = {path: ConfigFile(path) for path in paths}
    hooks: dict[str, list[object]] = {}
    for event, number, position in commands.our_handlers(setup.hooks.value):
        group = setup.hooks.get(("hooks", event, number))
        hooks.setdefault(event, []).append(group | {"hooks": [group["hooks"][position]]})
    files[paths[0]].set(("hooks",), hooks)
    if client.permission:
        files[paths[0]].set(("permissions", "allow"), [client.permission])
    # Without its `env` and `cwd`, which could lead to the real memory.
    fresh, theirs = commands.server_entry(client), setup.servers.get(setup.server_key)
    kept = {key: theirs[key] for key in fresh if commands.is_our_server(theirs) and key in theirs}
    files[paths[1]].set(setup.server_key, fresh | kept)
    for file in files.values():
        file.save()
