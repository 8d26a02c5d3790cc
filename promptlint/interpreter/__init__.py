"""Symbolic evaluation of the IR, across functions and files."""

from typing import Literal

# What a function does with its arguments: sends them as they are, puts them in a prompt that it sends, or returns one.
Role = Literal["relays", "sends", "builds"]
