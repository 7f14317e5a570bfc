"""Where an embedding model's files are: in a folder of the user's, or in the hub's cache."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from glmem.store.errors import GlmemError, NotFoundError

_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_TOKENIZER = "tokenizer.json"
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class ModelFiles(NamedTuple):
    tokenizer: Path
    network: Path


def find_model(name: str) -> ModelFiles:
    """A model's files, if they are on this machine. It never uses the network."""
    _require_packages()
    if folder := _folder(name):
        return _gather(
            lambda file: folder / file if (folder / file).is_file() else None,
            f"{folder} needs {_TOKENIZER} and one of {', '.join(_NETWORKS)}.",
        )
    from huggingface_hub import try_to_load_from_cache

    def cached(file: str) -> Path | None:
        try:
            found = try_to_load_from_cache(name, file)
        except (ValueError, OSError):
            return None
        return Path(found) if isinstance(found, str) else None

    return _gather(cached, f"The model {name} is not downloaded. Run `glmem semantic on`.")


def download_model(name: str) -> ModelFiles:
    """A model's files, downloaded if need be. Call it only for a person's own command."""
    try:
        return find_model(name)
    except NotFoundError:
        if _folder(name):
            raise
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetched(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file))
        except RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The hub lets its HTTP library's own errors through.
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise GlmemError(
                f"Cannot download {name}: {reason.rstrip('.')}. Check the network and the name, "
                "or set embedding_model to a folder's full path."
            ) from error

    return _gather(fetched, f"{name} has no {_TOKENIZER} or no ONNX file. Choose another model.")


def _gather(locate: Callable[[str], Path | None], missing: str) -> ModelFiles:
    tokenizer = locate(_TOKENIZER)
    network = tokenizer and next(filter(None, map(locate, _NETWORKS)), None)
    if not tokenizer or not network:
        raise NotFoundError(missing)
    return ModelFiles(tokenizer, network)


def _folder(name: str) -> Path | None:
    """The folder that `name` means. It must be absolute, so that no project can pose as a hub name."""
    path = Path(os.path.expanduser(name))
    return path if path.is_absolute() else None


def _require_packages() -> None:
    if not all(map(find_spec, _PACKAGES)):
        raise GlmemError("Embeddings need the extra `glmem[semantic]`. Install glmem with it.")
