"""What the person typed, out of a prompt that an editor, a client or glmem has added to.

Hooks import this module, so its patterns are compiled on first use.
"""

from __future__ import annotations

import re
from pathlib import Path

from glmem.store.disk.file_io import read_bytes
from glmem.text.patterns import regex
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER

_ADDED_TAGS = (
    r"glmem-[\w-]+|pi-mem-injected|hook_context|session_context|system-reminder|ide_\w+"
    r"|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification|teammate-message"
    r"|user-prompt-submit-hook|(?:file|skill)(?= name=)"
)
# A program's block is closed and has its lines to itself; a tag in a sentence is the person's.
_OPENING = regex(rf"(?:^|(?<=>))[ \t]*<({_ADDED_TAGS})(?:\s[^<>]*)?>", re.MULTILINE)
_END_OF_BLOCK = regex(r"[ \t\r]*(?:\n|\Z|(?=<))")
_CODEX_EDITOR = regex(
    r"\A\s*#+ (?:Context from my IDE|Files mentioned by the user|Selected text|Review findings"
    r"|Diff comments|In app browser).*^## My request for Codex:",
    re.DOTALL | re.MULTILINE,
)
_GEMINI_FILES = regex(
    r"^--- Content from referenced files ---.*(?:^--- End of content ---|\Z)",
    re.DOTALL | re.MULTILINE,
)
_GEMINI_EDITOR = regex(
    r"\AHere is (?:a summary of changes in )?the user's (?:current )?editor(?:'s)? context"
    r".*?^```json$.*?^```$",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = regex(r"/([\w.-]+(?::[\w.-]+)*)(?:\s+(.*))?", re.DOTALL)
_FRONT_MATTER = regex(r"\A---\r?\n.*?^---\s*$", re.DOTALL | re.MULTILINE)
_PLACEHOLDER = regex(r"\$ARGUMENTS(?:\[\d+\])?|\$\d\b")
_LONGEST_REQUEST = 2000
"""Characters. A command's text that goes on past this is a manual, whose start says what it is for."""


def typed_words(prompt: str) -> str:
    """The prompt without open tabs, selected code, attached files, reminders and glmem's own text."""
    for wrapper in (_CODEX_EDITOR, _GEMINI_EDITOR, _GEMINI_FILES):
        prompt = wrapper.sub("", prompt)
    return _without_blocks(prompt).strip()


def _without_blocks(text: str) -> str:
    kept, start, unclosed = [], 0, set()
    for opening in _OPENING.finditer(text):
        tag = opening[1]
        if opening.start() < start or tag in unclosed:
            continue
        before = text[start : opening.start()]
        if before.count("```") % 2:  # The person is quoting it.
            continue
        if end := _block_end(text, tag, opening.end()):
            kept.append(before)
            start = end
        else:
            unclosed.add(tag)
    return "".join([*kept, text[start:]])


def _block_end(text: str, tag: str, start: int) -> int:
    """The offset after the closing tag that ends a line; 0 if there is none."""
    closing = f"</{tag}>"
    while (found := text.find(closing, start)) >= 0:
        start = found + len(closing)
        if end := _END_OF_BLOCK.match(text, start):
            return end.end()
        if tag.startswith("ide_"):  # An editor may join the prompt to it.
            return start
    return 0


def request_of(prompt: str, directory: Path) -> str:
    """What the person asked for: the typed words, or the text that their custom command stands for.

    Only Claude Code gives a hook the command's name. The other clients have expanded it by then.
    """
    typed = typed_words(prompt)
    if not (command := _COMMAND.fullmatch(typed)):
        return typed
    *folders, name = command[1].split(":")
    for root in (
        CLAUDE_CODE_FOLDER.find(),
        *(f / ".claude" for f in (directory, *directory.parents)),
    ):
        files = (
            root / "skills" / name / "SKILL.md",
            root.joinpath("commands", *folders, f"{name}.md"),
        )
        for text in (read_bytes(file).decode("utf-8-sig", "replace") for file in files):
            if body := _PLACEHOLDER.sub("", _FRONT_MATTER.sub("", text)).strip():
                return f"{command[2] or ''}\n{body[:_LONGEST_REQUEST]}".strip()
    return typed
