"""Where downloaded and exported models are kept between runs.

`python -m bench.cache REPOSITORY FILE...` downloads files and prints their paths.
"""

import os
import sys
from pathlib import Path

import huggingface_hub

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("INGOT_CACHE") or _USER_CACHE / "ingot").resolve()
HUB_CACHE = CACHE / "hub"


class UnavailableError(Exception):
    """A model or a framework cannot be had on this machine."""


class DownloadError(UnavailableError):
    """Hugging Face cannot be reached, or does not serve the file."""


def download(repository: str, file: str) -> Path:
    """A file from Hugging Face. Once it is in the cache, the network is left alone."""
    cached = huggingface_hub.try_to_load_from_cache(repository, file, cache_dir=HUB_CACHE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file, cache_dir=HUB_CACHE))
    # What a failed transfer raises depends on the client's HTTP library.
    except Exception as error:
        raise DownloadError(
            f"cannot download {file} of {repository} from huggingface.co: {error}"
        ) from error


if __name__ == "__main__":
    try:
        for name in sys.argv[2:]:
            print(download(sys.argv[1], name))
    except DownloadError as failure:
        sys.exit(str(failure))
