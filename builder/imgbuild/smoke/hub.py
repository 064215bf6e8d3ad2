"""Finds the model that --model names. It is fetched on the host, because the container has no network.

The hub's client takes its settings from the environment, so it runs in a process of its own that has the site's.
"""

import os
import subprocess
import sys
from pathlib import Path

from imgbuild.errors import HostError, UsageError
from imgbuild.network.site import Site

_HUB = "https://huggingface.co/"
_NEEDED_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]


def model_folder(model: str, site: Site) -> Path:
    if Path(model).is_dir():
        return Path(model)
    environment = os.environ | site.variables() | hub_variables(site)
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, model], env=environment, stdout=subprocess.PIPE, text=True
    )
    answer = done.stdout.strip()
    if done.returncode == UsageError.exit_code:
        raise UsageError(f"'{model}' is neither a folder nor a model on the hub", place="--model")
    if done.returncode:
        cause = site.redacted(f"cannot download {model}: {answer}")
        raise HostError(cause, place="--model", remedy="Download it elsewhere and pass its folder.")
    return Path(answer)


def hub_variables(site: Site) -> dict[str, str]:
    """Sends the hub's clients to the site's mirror of it, if there is one."""
    return {"HF_ENDPOINT": mirror.rstrip("/")} if (mirror := site.mirrored(_HUB)) != _HUB else {}


def _download(model: str) -> int:
    """Writes the folder or the problem to stdout, and returns the exit code."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        sys.stdout.write(snapshot_download(model, allow_patterns=_NEEDED_FILES, ignore_patterns=["*/*"]))
    except (HFValidationError, RepositoryNotFoundError):
        return UsageError.exit_code
    except OSError as error:
        sys.stdout.write(str(error))
        return HostError.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(_download(sys.argv[1]))
