"""Images and files, whose tokens can't be counted. Each stands as a text of about its size that no other shares."""

import base64
import hashlib
import re
import string
from contextlib import suppress

from promptlint.replay.fields import Body, first

OPENING = "<media "
_IMAGE_TOKENS = 1500  # a picture of about a megapixel, at Anthropic
_PAGE_TOKENS = 2000
_MOST_PAGES = 600
_PICTURES = ("image", "image_url", "input_image")
_FILES = ("document", "file", "input_file", "input_audio", "blob", "uri", "video")
_HOLDERS = ("image", "document", "video", "inlineData", "inline_data", "fileData", "file_data")  # Converse, Gemini
_CONTENTS = ("source.data", "file.file_data", "file_data", "document.source.bytes", "inlineData.data", "content")
_LETTERS = (string.ascii_lowercase * 10).encode()[:256]


def is_media(part: Body) -> bool:
    if "type" in part:
        return part["type"] in (*_PICTURES, *_FILES) and first(part, "source.type") not in ("text", "content")
    return len(part) == 1 and isinstance(first(part, *_HOLDERS), dict)


def stand_in(part: Body) -> str:
    digest = hashlib.shake_128(ascii(part).encode())
    letters = digest.digest(_tokens(part)).translate(_LETTERS).decode()
    return f"{OPENING}{letters[:12]}> {' '.join(letters)}"


def _tokens(part: Body) -> int:
    content = first(part, *_CONTENTS, "inline_data.data", "base64")
    if isinstance(content, str) and (start := content.find("JVBER", 0, 100)) >= 0:  # how a PDF starts in base64
        with suppress(ValueError):
            content = base64.b64decode(content[start:])
    if isinstance(content, bytes) and content.startswith(b"%PDF"):
        return _PAGE_TOKENS * min(len(re.findall(rb"/Type\s*/Page\b", content)) or 1, _MOST_PAGES)
    if part.get("type") in _FILES or "document" in part:
        return _PAGE_TOKENS
    return min(_IMAGE_TOKENS, 20 + len(content) // 8) if isinstance(content, str | bytes) else _IMAGE_TOKENS  # an icon
