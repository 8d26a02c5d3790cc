"""Puts questions to a page's example, whether that is a script that reads them, functions or a class."""

import contextlib
import inspect
import os
import runpy
from pathlib import Path


def answer(topic):
    user = f"{os.environ['PYTHONHASHSEED']} {topic}"
    turns = range(int(Path("turns.txt").read_text()))
    questions = (f"{turn}, {user} " + f"Parcel {turn} of {user} " * 20 for turn in turns)
    with contextlib.suppress(StopIteration):
        names = runpy.run_path("example.py", {"input": lambda: next(questions)}, "example")
        entries = [function for each in names.values() for function in entries_of(each)]
        assert entries
        while True:
            for function in entries:
                ask(function, next(questions))


def entries_of(value):
    if getattr(value, "__module__", None) != "example":
        return []
    if inspect.isclass(value):
        return [method for name, method in inspect.getmembers(value(), inspect.ismethod) if not name.startswith("_")]
    return [value] if inspect.isfunction(value) else []


def ask(function, question):
    """The last parameter takes the question, or a list of them if it is a plural."""
    *others, last = inspect.signature(function).parameters
    result = function(*others, [question] if last.endswith("s") else question)
    if inspect.isgenerator(result):
        list(result)
