"""Small helpers for putting stores on disk and reading them back."""

from glmem.store.document import Document
from glmem.store.model import Scope


def stamp(second=0, tag="019ee9a1", day="2026-06-21"):
    return f"<!-- {day} 09:{second // 60:02}:{second % 60:02} [{tag}] -->"


def stamped(*texts, tag="019ee9a1", day="2026-06-21"):
    """A file's text as pi-gl-mem writes it."""
    return "\n\n".join(f"{stamp(n, tag, day)}\n{text}" for n, text in enumerate(texts))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def document(content, name="MEMORY.md"):
    data = content if isinstance(content, bytes) else content.encode()
    return Document(Scope.LOCAL, name, data, signature=(0, 0, len(data), 0))


def texts(entries):
    return [entry.text for entry in entries]


def tree(folder):
    """Every file's bytes, for comparing a folder before and after."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
