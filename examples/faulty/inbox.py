"""The night's mail: sort each message, and draft a reply for the morning."""

from collections.abc import Iterator

from anthropic import Anthropic
from openai import OpenAI

from .context import POLICY


def triage(mail: str) -> str:
    prompt = f"A customer wrote:\n{mail}\n\n{POLICY}\nWhich section of the policy applies? Give only its title."
    return OpenAI().responses.create(model="gpt-5-mini", input=prompt).output_text


def draft(mail: str) -> str:
    reply = Anthropic().messages.create(
        model="claude-sonnet-4-5",
        max_tokens=600,
        system=POLICY,
        messages=[{"role": "user", "content": mail}],
    )
    return reply.content[0].text


def work_through(inbox: list[str]) -> Iterator[tuple[str, str]]:
    for mail in inbox:
        yield triage(mail), draft(mail)
