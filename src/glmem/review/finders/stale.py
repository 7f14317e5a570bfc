"""Long-term entries that name a project file which is gone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from glmem.review.finders.project_files import ProjectFiles
from glmem.review.finders.statements import LONGEST, prose
from glmem.review.finding import Finding, Kind, about_entries
from glmem.safety.secrets import mask
from glmem.store.format.names import MEMORY
from glmem.store.model import Entry, Scope
from glmem.text.display import excerpt

_SENTENCE_END = re.compile(r"[.;!] |[。\n]")
# Whole runs, so that no tail of a URL, a glob or a variable is taken for a path.
_RUN = re.compile(r"(?:[A-Za-z0-9_./\\:@~$%*?<>{}+=#-]|(?<=/)\[|(?<=\w)\](?=[/.]))++")
_NAMED_RUN = re.compile(r"(?<=`)[\w./-]++(?=`)")
_PATH = re.compile(r"(?:\./)?(/?(?:[\w.-]++/)*+[\w.-]*+)(?:(?::|#L)[\w:.-]*+)?")
_NOTE_LABEL = re.compile(r"\[[^\[\]\n]{1,300}+\](?=\(notes/)")
_SOURCE = frozenset(
    "py pyi ts tsx js jsx mjs cjs vue svelte go rs rb java kt swift c h cc cpp hpp cs php ex exs scala"
    " dart lua sh sql css scss html proto graphql prisma tf".split()
)
_OTHER = frozenset("md mdx rst txt json yaml yml toml ini cfg conf xml csv ipynb gradle".split())
_USUAL_FOLDERS = frozenset(
    "src lib app apps test tests spec docs doc scripts config packages services cmd internal pkg db"
    " migrations tools infra deploy components utils server client backend frontend .github"
    " legacy old api core common shared helpers modules pages routes models views hooks bin examples".split()
)
_NOT_KEPT = frozenset(
    "node_modules dist build out target coverage tmp temp logs vendor venv .venv .git .next .cache"
    " __pycache__ site-packages .pi-gl-mem .pi path foo bar".split()
)
_TEMPLATE = re.compile(r"(?i:xxx|yyyy|nnn|your[_-]|\bfoo\b|\.local\.)|\.\.")
# The sentence itself says that the file is gone, yet to come, made by a tool or somewhere else.
_EXPECTED_ABSENT = re.compile(
    r"\b(?:removed|deleted|renamed|generated|deprecated|replaced|dropped|moved|merged into|gone|retired"
    r"|no longer|used to (?:be|live|have)|formerly|previously|was (?:in|at|the)|there is no|not exist"
    r"|n't exist|will (?:be|go|live|hold)|plan to|planned|todo|e\.g|for example|such as|optional"
    r"|exists|if present|git-?ignored|(?:is|are|be) created|upstream|ssh|bucket|(?:their|another) \w+"
    r"|(?:in|from|of) (?:the|our) (?!this|main)[\w-]+ (?:repo|repository|package|library|project|branch)"
    r"|(?:on|in|inside) (?:the |my )?(?:[\w-]+ )?(?:server|host|machine|box|vm|laptop|nas|container))\b"
    r"|\b(?:remove|delete|create|generate|add|write|written|output|emit|produce|commit|import|like)s?"
    r"(?: (?:a|an|new|file|to|it|from))* `?\0"
    r"|(?:삭제|제거|이동|통합)[했됐되된됨함]|없[다음앴어습]|옮겼|생성[된되될]|\0`?[을를]? ?(?:생성|만들|추가)"
    r"|예정|예전|과거|서버[의에]|(?:저장소|레포)[의에]|예:|예를"
    r"|(?:削除|廃止|移動|移行|統合)(?:[しさ][たれまて]|済)"
    r"|生成され|\0`? ?[をに](?:生成|作成|追加|出力)|予定"
    r"|以前は|かつて|存在しない|サーバー?[の上に]|リポジトリ[のに]|例えば|例:",
    re.IGNORECASE,
)
# Named without a folder, `settings.json` could be any program's, and `chart.js` a library.
_ROOT_FILE = re.compile(
    r"(?:docker-)?compose[\w.-]*\.ya?ml|pyproject\.toml|requirements[\w-]*\.txt|tsconfig[\w.]*\.json"
    r"|(?:CONTRIBUTING|CHANGELOG|ARCHITECTURE|README)\.md|[\w.-]+\.(?:config|conf|test|spec)\.[cm]?[jt]s"
    r"|(?:index|main|app|server|utils|config|helpers)\.js|\w+(?:[_-]|(?<=[a-z])[A-Z])\w+\.js"
)


def find_stale(entries: Iterable[Entry], project: Path) -> Iterator[Finding]:
    files = ProjectFiles(project)
    # Without a checkout beside the store, every path would be missing.
    if files.is_empty:
        return
    for entry in entries:
        if entry.file != MEMORY or entry.scope is not Scope.LOCAL:
            continue
        if gone := list(dict.fromkeys(_gone(entry.text[:LONGEST], files))):
            names = ", ".join(excerpt(path, 80) for path in gone[:3]) + (", …" if gone[3:] else "")
            verb = "is" if len(gone) == 1 else "are"
            reason = f"It names {names}, which {verb} no longer in the project."
            yield about_entries(Kind.STALE, reason, entry)


def _gone(text: str, files: ProjectFiles) -> Iterator[str]:
    # A link to a note may be labelled with the name that the note had in another tool.
    for sentence in _SENTENCE_END.split(_NOTE_LABEL.sub("", prose(text))):
        missing = [path for path in _paths(sentence, files) if not files.may_have(path)]
        if missing and not _EXPECTED_ABSENT.search(_without(missing, sentence)):
            # A reason is shown unmasked, so it may name only what masking leaves.
            shown = mask(text).replace("\\", "/")
            yield from (path for path in missing if path in shown)


def _without(paths: list[str], sentence: str) -> str:
    """The sentence with a NUL where each path stood, so that its words are not read as prose."""
    for path in paths:
        sentence = sentence.replace(path, "\0")
    return sentence


def _paths(sentence: str, files: ProjectFiles) -> Iterator[str]:
    if "/" not in sentence and "\\" not in sentence and "." not in sentence[:-1]:
        return
    runs = [run for run in _NAMED_RUN.findall(sentence) if not run.isascii()]
    rest = _without(runs, sentence)
    for run in runs + _RUN.findall(rest):
        if "/" not in run and "." not in run and "\\" not in run:
            continue
        run = run.replace("\\", "/").rstrip(".:?").removeprefix(f"{files.root.as_posix()}/")
        if (match := _PATH.fullmatch(run)) and _is_project_path(match[1], files):
            yield match[1]


def _is_project_path(path: str, files: ProjectFiles) -> bool:
    *folders, name = path.split("/")
    stem, _, suffix = name.rpartition(".")
    if path.startswith("/") or _NOT_KEPT.intersection(folders) or _TEMPLATE.search(path):
        return False
    if not folders:
        is_source = bool(stem) and suffix in _SOURCE and suffix != "js" and files.uses(suffix)
        return is_source or bool(_ROOT_FILE.fullmatch(name))
    is_file = bool(stem) and (suffix in _SOURCE or suffix in _OTHER)
    if files.has_folder(folders[0]):
        return is_file or not name
    # Any other first folder is as likely a package's, as in `django/db/utils.py`.
    return is_file and (folders[0] in _USUAL_FOLDERS or files.may_have(folders[0]))
