"""Requests to put in a log."""

import json
import random

from support import RULES

CLAUDE = "claude-sonnet-4-5"
MARK = {"cache_control": {"type": "ephemeral"}}


def user(content):
    return {"role": "user", "content": content}


def chat(system, *turns, **fields):
    said = [{"role": ("user", "assistant")[index % 2], "content": turn} for index, turn in enumerate(turns)]
    return {"model": "gpt-4.1", "messages": [{"role": "system", "content": system}, *said], **fields}


def claude(question, marked=True):
    return {
        "model": CLAUDE,
        "system": [{"type": "text", "text": RULES, **(MARK if marked else {})}],
        "messages": [user(question)],
    }


def gemini(question):
    return {
        "systemInstruction": {"parts": [{"text": RULES * 2}]},
        "contents": [{"role": "user", "parts": [{"text": question}]}],
    }


def converse(question):
    return {"system": [{"text": RULES}, {"cachePoint": {"type": "default"}}], "messages": [user([{"text": question}])]}


def prose(seed, words=150):
    choices = ["red", "green", "blue", "cat", "dog", "runs", "sits", "near", "far", "one", "two", "six"]
    return " ".join(random.Random(seed).choices(choices, k=words))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
