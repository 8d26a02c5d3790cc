"""What the model is told about the shop."""

from datetime import datetime
from pathlib import Path

POLICY = (Path(__file__).parent.parent / "policy.md").read_text()
LOOKUPS = {"order", "parcel", "part", "appointment"}


def local_time() -> str:
    return datetime.now().strftime("%A %d %B, %H:%M")


def system_prompt() -> str:
    return f"It is {local_time()} at the shop.\n\n{POLICY}"


def tools() -> list[dict]:
    by_number = {"type": "object", "properties": {"number": {"type": "string"}}}
    return [{"type": "function", "function": {"name": f"find_{thing}", "parameters": by_number}} for thing in LOOKUPS]
