"""An open model's own tokenizer and chat template, from a folder."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def downloads() -> Path:
    """Where `promptlint fetch` keeps the models' files."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PROMPTLINT_MODELS") or user_cache_path("promptlint") / "models")


def download_folder(model: str) -> Path:
    return downloads() / model.lower().replace("/", "--")


def downloaded(model: str) -> Path | None:
    folder = download_folder(model) if len(model) < 200 and REPOSITORY.fullmatch(model) else None
    return folder if folder and (folder / "tokenizer.json").is_file() else None


class OpenModel:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        from promptlint.caching.chat_template import ChatTemplate

        if not (folder / "tokenizer.json").is_file():
            raise FileNotFoundError("there is no tokenizer.json")
        tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # tokenizers 1.x encodes only once compiled, and 0.x has no such step.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        settings = json.loads(_read(folder / "special_tokens_map.json") or "{}")
        settings |= json.loads(_read(folder / "tokenizer_config.json") or "{}")
        special_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        source = _read(folder / "chat_template.jinja") or settings.get("chat_template")
        if isinstance(source, list):
            source = {entry["name"]: entry["template"] for entry in source}.get("default")
        self.template = ChatTemplate(source, special_tokens) if source else None

    def tokenize(self, text: str, *, add_special_tokens: bool = False) -> str:
        whole = text.encode(errors="replace").decode()  # Rust refuses a lone surrogate
        return "".join(map(chr, self._tokenizer.encode(whole, add_special_tokens=add_special_tokens).ids))


@cache
def load(folder: Path) -> OpenModel:
    return OpenModel(folder)


def _read(path: Path) -> str | None:
    if not path.is_file():
        return None
    # A template's text can reach a report. Hugging Face's own cache links each file into its `blobs` folder.
    if path.is_symlink() and path.resolve().parent.name != "blobs":
        raise PermissionError(f"{path.name} is a link")
    return path.read_text(encoding="utf-8-sig")
