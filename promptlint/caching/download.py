"""Fetch an open model's tokenizer and chat template from Hugging Face."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from promptlint.caching.open_model import FILES, REPOSITORY, OpenModel, download_folder


class DownloadError(Exception):
    """The message is for the user."""


def download(model: str, revision: str | None = None) -> tuple[Path, bool]:
    """Returns the model's folder, and whether it has a chat template. A failure leaves an earlier download alone."""
    if not REPOSITORY.fullmatch(model):
        raise DownloadError("a repository is named like `HuggingFaceTB/SmolLM2-135M-Instruct`")
    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    folder = download_folder(model)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            fresh = Path(scratch, "model")
            snapshot_download(model, revision=revision, allow_patterns=list(FILES), local_dir=fresh)
            has_template = OpenModel(fresh).template is not None
            shutil.rmtree(folder, ignore_errors=True)
            fresh.rename(folder)
    except GatedRepoError as error:
        raise DownloadError("it is gated: accept its terms on huggingface.co, then set HF_TOKEN") from error
    except RepositoryNotFoundError as error:
        raise DownloadError("there is no such repository, or it is private and HF_TOKEN is not set") from error
    except Exception as error:  # the hub, its HTTP client, tokenizers and Jinja share no base class
        raise DownloadError(" ".join(str(error).split())) from error
    return folder, has_template
