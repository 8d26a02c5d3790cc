"""What the model is told about the shop."""

from datetime import datetime
from pathlib import Path

POLICY = (Path(__file__).parent.parent / "policy.md").read_text()
LOOKUPS = {"order", "parcel", "part", "appointment"}


def local_time() -> str:
    return datetime.now().strftime("%A %d %B, %H:%M")


def tools() -> list[dict]:
    by_number = {"type": "object", "properties": {"number": {"type": "string"}}}
    things = sorted(LOOKUPS)
    return [{"type": "function", "function": {"name": f"find_{thing}", "parameters": by_number}} for thing in things]
