"""Pretrained language models. They are only ever loaded from disk; fetching one is a step of its own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tracerisk.errors import Refusal, optional


def download_model(name: str) -> Path:
    """The one function of tracerisk that uses the network. Pickled weights are never fetched."""
    hub = optional("huggingface_hub", "text", "Downloading a model")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.model", "*.safetensors"]))
    except Exception as error:  # the hub's client raises errors of several libraries
        raise Refusal(
            f"{name} could not be downloaded ({type(error).__name__}). Check the name and the connection."
        ) from error


def load_model(name: str, kind: str, **settings: object) -> tuple[Any, Any]:
    """The tokenizer and the `kind` of model, from a folder or from what was downloaded before."""
    transformers = optional("transformers", "text", "A language model")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = name
    if not Path(name).is_dir():
        # Even with local_files_only, a name makes the hub's client open a connection. A folder does not.
        hub = optional("huggingface_hub", "text", "A language model")
        config = None
        with suppress(ValueError):
            config = hub.try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            raise Refusal(
                f"The model {name} is not on this machine. Name its folder, or run: tracerisk download {name}"
            )
        folder = str(Path(config).parent)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True)
        return tokenizer, getattr(transformers, kind).from_pretrained(
            folder, local_files_only=True, use_safetensors=True, **settings
        )
    except (OSError, ValueError) as error:
        raise Refusal(f"{name} is no complete model with safetensors weights. Download it again.") from error
