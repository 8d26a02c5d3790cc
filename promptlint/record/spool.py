"""From what the recorders leave in their folder to the lines of a log."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from promptlint.caching.table import table
from promptlint.config import Config
from promptlint.record.recorder.exchange import RELAYED
from promptlint.replay.fields import Body, as_object
from promptlint.replay.records import is_sent_to_a_model
from promptlint.replay.usage import usage_in

_STARTUP = str(Path(__file__).parent / "startup")
# Proxies take credentials in the body, and so does a remote MCP server's entry.
_SECRET = re.compile(
    r"(^|api.?|access.?|secret.?|private.?)key(.?id)?$|(secret|password|credentials?|headers|auth\w*)$|(^|[_-])token$",
    re.IGNORECASE,
)
_ADDRESSES = ("url", "server_url", "api_base", "base_url")
_SETTINGS = ("tools", "mcp_servers", "extra_body", "litellm_params", "metadata", "data_sources", "fallbacks")


class Spool:
    """A folder that only its owner can read, for as long as a recording lasts."""

    def __init__(self, root: Path, config: Config) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="promptlint-"))
        self._root = root
        (self.folder / "headers.json").write_text(json.dumps(_routing_headers(config)), "utf-8")

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """What to set so that any Python records into this spool, as well as into those of outer recordings."""
        added = {"PYTHONPATH": _STARTUP, "PROMPTLINT_SPOOLS": str(self.folder)}
        return {name: os.pathsep.join(filter(None, (entry, environment.get(name)))) for name, entry in added.items()}

    def take(self, *, unfinished: bool = False) -> Iterator[Body]:
        """The requests that were answered since the last call, in the order of sending."""
        endings = (".done", ".sent") if unfinished else (".done",)
        for file in sorted(file for file in self.folder.iterdir() if file.suffix in endings):
            try:
                content = file.read_bytes()
                file.unlink()
            except (FileNotFoundError, PermissionError):  # a process that outlives the command is still at it
                continue
            if line := self._line(content):
                yield line

    def gaps(self) -> list[str]:
        """Why the log may lack some requests."""
        reasons = {
            "unreadable": "a request whose body is a stream or a file was not recorded",
            "fault": "the recorder met a fault, such as a full disk, so requests may be missing",
        }
        return [reason for event, reason in reasons.items() if self._is_marked(event)]

    def why_empty(self) -> str:
        if not self._is_marked("started"):
            return (
                "the recorder did not start in any Python. It needs Python 3.7 or later, and travels in PYTHONPATH and "
                "PROMPTLINT_SPOOLS: `python -I`, `-E` and `-S`, tox, sudo, a container and a script that sets "
                "PYTHONPATH anew all leave it behind"
            )
        return (
            "Python ran, and sent no prompt through httpx, aiohttp, requests, botocore or urllib. The SDK itself may "
            "be mocked, the request may go by gRPC or a WebSocket, or it may come from a process that doesn't "
            "inherit PYTHONPATH and PROMPTLINT_SPOOLS"
        )

    def _is_marked(self, event: str) -> bool:
        return (self.folder / f"{event}.mark").exists()

    def _line(self, content: bytes) -> Body | None:
        head, _, rest = content.partition(b"\n")
        if not (about := as_object(head)):
            return None
        body, ending = as_object(rest[: about["length"]]), rest[about["length"] :]
        status, _, reply = ending.partition(b"\n")
        line = {
            "at": about["at"],
            "url": about["url"],
            "headers": about["headers"],
            "status": int(status) if status.lstrip(b"-").isdigit() else None,
            "usage": usage_in(reply),
            "frames": [{"path": self._path(path), "line": at, "function": name} for path, at, name in about["frames"]],
            "body": _without_secrets(body),
        }
        return line if line["status"] != RELAYED and is_sent_to_a_model(line) else None

    def _path(self, name: str) -> str:
        path = Path(os.path.realpath(name))
        return (path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix()


def _routing_headers(config: Config) -> list[str]:
    keys = [key for fields in table().contracts.values() for key in fields.get("keys", ())]
    keys += [key for platform in table().platforms.values() for key in platform.keys]
    keys += [key for entry in config.contracts.values() for key in entry.keys or ()]
    return sorted({key.lower().removeprefix("header.") for key in keys if key.startswith("header.")})


def _without_secrets(settings: Any) -> Any:
    """The prompt stays as it is, and so do tools' schemas: only the request's settings are searched."""
    if isinstance(settings, list):
        return [_without_secrets(each) for each in settings]
    if not isinstance(settings, dict):
        return settings
    kept = {}
    for name, value in settings.items():
        if name in _ADDRESSES and isinstance(value, str):
            scheme, slashes, rest = value.partition("?")[0].rpartition("//")
            kept[name] = scheme + slashes + rest.rpartition("@")[2]
        elif name in _SETTINGS or (name == "parameters" and "properties" not in as_object(value)):
            kept[name] = _without_secrets(value)
        elif not _SECRET.search(name):
            kept[name] = value
    return kept
