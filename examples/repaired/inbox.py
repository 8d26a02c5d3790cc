"""The night's mail: sort each message, and draft a reply for the morning."""

from collections.abc import Iterator

from anthropic import Anthropic
from openai import OpenAI

from .context import POLICY


def triage(mail: str) -> str:
    prompt = f"{POLICY}\nWhich section of the policy applies? Give only its title.\n\nA customer wrote:\n{mail}"
    return OpenAI().responses.create(model="gpt-5-mini", input=prompt).output_text


def draft(mail: str) -> str:
    reply = Anthropic().messages.create(
        model="claude-sonnet-4-5",
        max_tokens=600,
        system=[{"type": "text", "text": POLICY, "cache_control": {"type": "ephemeral"}}],
        messages=[{"role": "user", "content": mail}],
    )
    return reply.content[0].text


def work_through(inbox: list[str]) -> Iterator[tuple[str, str]]:
    for mail in inbox:
        yield triage(mail), draft(mail)
