"""Where tests get what the repository does not hold. Each skips, and says so, if it cannot."""

import functools
import os
import tempfile
from pathlib import Path

import pytest

_SCRATCH = tempfile.TemporaryDirectory(prefix="umpire-tests-")


def scratch(name):
    """A new folder that lasts for the whole run, for a checkpoint that several tests share."""
    return Path(tempfile.mkdtemp(prefix=name + "-", dir=_SCRATCH.name))


def _is_refusal(error):
    """An outage or a rate limit is none, and must fail the test."""
    response = getattr(error, "response", None)
    if response is not None:
        return response.status_code in (401, 403, 404)
    return error.__cause__ is not None and _is_refusal(error.__cause__)


@functools.cache
def hub_folder(repository, weights=True, revision=None):
    """A model's folder in the Hugging Face cache."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    patterns = ["*.json", "*.model", "*.txt"] + (["*.safetensors"] if weights else [])
    try:
        return Path(
            snapshot_download(
                repository,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns=["onnx/*", "openvino/*"],
            )
        )
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        if not _is_refusal(error):
            raise
        pytest.skip(f"the hub refuses {repository} here")


def reference(path):
    """A file of published outputs (golden/) or labelled rows (data/), under UMPIRE_REFERENCE."""
    folder = os.environ.get("UMPIRE_REFERENCE")
    if not folder or not Path(folder, path).exists():
        pytest.skip(f"UMPIRE_REFERENCE does not name a folder with {path}")
    return Path(folder, path)
