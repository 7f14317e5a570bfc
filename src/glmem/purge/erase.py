"""A whole purge: the Markdown, the journal and the indexes, with an account of what is out of reach."""

from __future__ import annotations

from glmem.purge.from_index import purge_indexes
from glmem.purge.from_journal import purge
from glmem.safety.secrets import find_secrets
from glmem.store.memory import Memory
from glmem.store.model import Entry


def erase(memory: Memory, entry: Entry) -> list[str]:
    """Purge an entry. Gives the sentences to show the person."""
    secrets = [entry.text[secret.start : secret.end] for secret in find_secrets(entry.text)]
    purged = purge(memory, entry, also=secrets)
    uncleaned = [*purge_indexes(memory.dirs), *purged.set_aside]
    report = [f"Purged {entry.id} from {entry.scope} {entry.file}, the journal and the index."]
    report += [
        f"Some of the same text is still in {path}. Purge it there too." for path in purged.still_in
    ]
    report += [
        f"{path} could not be cleaned and may hold the text. Delete it." for path in uncleaned
    ]
    if not purged.log_emptied:
        report.append(
            "Another process is reading the journal, so its log may hold the text until every glmem has quit."
        )
    report.append(
        "glmem cannot reach git history, pi's session transcripts, backups, synced copies, "
        "or what a model was already sent." + " Revoke the credential." * bool(secrets)
    )
    return report
