"""Finds the model that --model names. It is fetched on the host, because the container has no network."""

from pathlib import Path

from imgbuild.errors import HostError, UsageError

_NEEDED_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]


def model_folder(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        return Path(snapshot_download(model, allow_patterns=_NEEDED_FILES, ignore_patterns=["*/*"]))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise UsageError(f"'{model}' is neither a folder nor a model on the hub", place="--model") from error
    except OSError as error:
        raise HostError(
            f"cannot download {model}: {error}", place="--model", remedy="Download it elsewhere and pass its folder."
        ) from error
