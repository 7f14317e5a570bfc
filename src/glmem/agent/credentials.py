"""Keeping credentials out of what agents write and read, and out of the record of their calls."""

from __future__ import annotations

from typing import Any

from glmem.store.errors import RefusedError
from glmem.store.format.stamps import MAX_WRITE_BYTES
from glmem.store.memory import Memory


class CredentialError(RefusedError):
    """Its message names the kind of credential, and never quotes it."""


def refuse_credentials(memory: Memory, *texts: str) -> None:
    from glmem.safety.secrets import find_secrets

    if not memory.config.refuse_secrets:
        return
    # The store refuses a longer text anyway.
    found = (secret for text in texts for secret in find_secrets(text[:MAX_WRITE_BYTES]))
    if secret := next((secret for secret in found if secret.unmistakable), None):
        raise CredentialError(
            f"Not saved: the text holds {secret.label}, and memory is plain text that is sent to "
            "models. Leave the value out and record where it is kept, such as the name of its "
            "environment variable."
        )


def masked(text: str) -> str:
    from glmem.safety.secrets import mask

    return mask(text)


def for_model(memory: Memory, value: Any) -> Any:
    """A text or any JSON value with its credentials masked, unless the user has turned that off."""
    return _masked_throughout(value) if memory.config.refuse_secrets else value


def _masked_throughout(value: object) -> object:
    if isinstance(value, dict):
        return {key: _masked_throughout(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked_throughout(item) for item in value]
    return masked(value) if isinstance(value, str) else value


def with_credentials_of(old: str, new: str) -> str:
    """`new` with the credentials of `old` put back, where the agent copied the dots that it saw."""
    from glmem.safety.unmasking import unmasked

    if (restored := unmasked(new, old)) is None:
        raise RefusedError(
            "Not saved: the dots in your text stand for a credential that is hidden from you, and "
            "would replace it. Keep the lines around them exactly as shown, or leave them out."
        )
    return restored


def holds_credential(arguments: object) -> bool:
    """Whether a call's arguments hold a credential. An error may quote too little of it to mask."""
    pieces = [*arguments, *arguments.values()] if isinstance(arguments, dict) else [arguments]
    texts = (str(piece)[:MAX_WRITE_BYTES] for piece in pieces)
    return any(masked(text) != text for text in texts)
