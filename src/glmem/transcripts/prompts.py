"""What the person typed, out of a prompt that an editor, a client or glmem has added to.

Hooks import this module, so its patterns are compiled on first use.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from glmem.store.disk.file_io import read_text
from glmem.text.patterns import regex
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER

_ADDED_TAGS = (
    r"glmem-[\w-]+|pi-mem-injected|hook_context|session_context|system-reminder|ide_\w+"
    r"|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification|teammate-message"
    r"|user-prompt-submit-hook|(?:file|skill)(?= name=)"
)
# A program's block is closed and has its lines to itself; a tag in a sentence is the person's.
_OPENING = regex(
    rf"(?:(?:^|(?<=>))[ \t]*|(?=<[^<>\n]*>\r?$))<({_ADDED_TAGS})(?:\s[^<>]*)?>", re.MULTILINE
)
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
_PLACEHOLDER = regex(r"\$(?:[A-Z][A-Z_]+(?:\[\d+\])?|\d+|@|\{[@\d][^}]*\})")
_PRIVATE = regex(r"(?i)(?P<quote>[`'\"])</?private>(?P=quote)|<(?P<closes>/?)private\s*>")
_MENTION = regex(r"[?,.)](?!\w)| (?:tag|element|block|marker|section)s?\b| ?(?:태그|タグ)")
_SHORTEST_TEMPLATE = 12
"""Characters. With less text of its own, a template would match prompts that were typed out."""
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
        if text[found - 1] == "\n" or tag.startswith("ide_"):  # The prompt may be joined to it.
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
        for text in map(read_text, files):
            if body := _PLACEHOLDER.sub("", _FRONT_MATTER.sub("", text)).strip():
                return f"{command[2] or ''}\n{body[:_LONGEST_REQUEST]}".strip()
    return typed


def templates_in(files: Iterable[str]) -> dict[str, list[str]]:
    """Each prompt template's text between its placeholders, by the name of its command."""
    found = {
        Path(file).stem: _PLACEHOLDER.split(
            _FRONT_MATTER.sub("", read_text(Path(file))).replace("\r\n", "\n").strip()
        )
        for file in files
    }
    return {name: t for name, t in found.items() if len("".join(t)) >= _SHORTEST_TEMPLATE}


def as_command(prompt: str, templates: Mapping[str, Sequence[str]]) -> str:
    """`/name arguments` for a prompt that one of the templates produced; else the prompt."""
    for name, (first, *later) in templates.items():
        if not prompt.startswith(first.rstrip()):
            continue
        rest, arguments = prompt[len(first.rstrip()) :], []
        for text in filter(None, map(str.strip, later)):
            argument, found, rest = rest.partition(text)
            if not found:
                break
            arguments.append(argument.strip())
        else:
            return " ".join(filter(None, dict.fromkeys([f"/{name}", *arguments, rest.strip()])))
    return prompt


def without_private(text: str) -> str:
    """The text without what stands in `<private>` tags. One that is left open hides all the rest.

    A tag alone in quotes or backticks, or an open one before a word such as "tag", is only
    being mentioned.
    """
    kept, start, opened = [], 0, []
    for tag in _PRIVATE.finditer(text):
        if tag["quote"]:
            continue
        if not tag["closes"]:
            opened.append(tag)
        elif opened and (outermost := opened.pop()) and not opened:
            kept.append(text[start : outermost.start()])
            start = tag.end()
    for tag in opened:
        if "</private>" in text[tag.end() :].lower() or not _MENTION.match(text, tag.end()):
            return "".join([*kept, text[start : tag.start()]])
    return "".join([*kept, text[start:]])
