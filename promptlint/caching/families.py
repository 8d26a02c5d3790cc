"""The chat markers of the common open model families, so that drift is found with nothing downloaded."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import msgspec


class Family(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    name: str
    ids: str  # a pattern that is searched for in the model's id, in lower case
    markers: tuple[str, ...]  # the control strings that give the format away
    turns: dict[str, tuple[str, str]]  # the text before and after a message of each role
    bos: str = ""  # what the chat template starts with
    adds_bos: bool = False  # the tokenizer adds it too, unless told `add_special_tokens=False`
    engines_add_bos: tuple[str, ...] = ()  # those that add it although the tokenizer does not
    bos_source: str = ""  # where it is said that one is added
    injects_date: bool = False
    spacing_varies: bool = False  # its releases differ in the spaces around the markers
    system_in_user: bool = False  # the system text goes inside the first user turn

    def render(self, messages: Iterable[Mapping[str, str]]) -> str:
        """The conversation in this family's markers, without extras such as a default system text."""
        text, waiting = self.bos, ""
        for message in messages:
            role = "system" if message["role"] == "developer" else message["role"]
            opening, closing = self.turns.get(role, self.turns["user"])
            if role == "system" and self.system_in_user:
                waiting += opening + message["content"] + closing
            else:
                text, waiting = text + opening + waiting + message["content"] + closing, ""
        return text + waiting + self.turns["assistant"][0]


@cache
def families() -> list[Family]:
    data = (Path(__file__).parent / "data/families.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, list[Family]])["family"]


def family_of(model: str | None) -> Family | None:
    name = (model or "").lower().rpartition("/")[2]
    return next((family for family in families() if re.search(family.ids, name)), None)


def families_in(text: str) -> list[Family]:
    """The families whose markers a hand-written prompt uses."""
    return [family for family in families() if any(marker in text for marker in family.markers)]
