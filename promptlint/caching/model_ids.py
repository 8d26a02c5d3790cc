"""Model ids as people write them, and the line of a table that each one means."""

import re
from collections.abc import Collection

_BEDROCK = re.compile(
    r"(?:[a-z-]{2,6}\.)?(?:anthropic|amazon|openai|meta|mistral|deepseek|qwen|cohere|ai21|moonshotai|zai|minimax)\.(?=[a-z])"
)
_VERSION_FIRST = re.compile(r"claude-(\d(?:-\d)?)-([a-z]+)")
_VERSION = re.compile(r"(\D*)(\d\d?(?:-\d\d?(?![^-]))?)?")


def is_bedrock_id(model: str) -> bool:
    return model.startswith("arn:aws") or _BEDROCK.match(model) is not None


def bare_id(model: str) -> str:
    """The id without a folder, a vendor, a region or a fine-tuning suffix."""
    name = model.strip().lower().removeprefix("ft:").rpartition("/")[2].removeprefix("databricks-")
    if vendor := _BEDROCK.match(name):
        name = name[vendor.end() :]
    return re.split("[:@]", name)[0]


def find_line(model: str, lines: Collection[str]) -> tuple[str, bool] | None:
    """The line for a model, and whether it is only a guess: the nearest older line of the model's family."""
    name = _spelling(model)
    spelled = {_spelling(line): line for line in lines}
    stem, version = _stem_and_version(name)
    matches = [
        line for line in spelled if f"{name}-".startswith(f"{line}-") and _stem_and_version(line)[1] in (version, ())
    ]
    if matches:
        return spelled[max(matches, key=len)], False
    versions = {line: _stem_and_version(line) for line in spelled}
    family = [line for line in spelled if versions[line][0] == stem]
    if not family and stem.startswith(("claude-", "gemini-")):  # a new tier, or an alias such as `gemini-flash-latest`
        family = [line for line in spelled if line.startswith(stem[:7])]
    if not family:
        return None
    family.sort(key=lambda line: (versions[line][1], -len(line)))
    older = [line for line in family if not version or versions[line][1] <= version]
    return spelled[older[-1] if older else family[0]], True


def _spelling(model: str) -> str:
    name = re.sub(r"[._ ]", "-", bare_id(model)).replace("chatgpt-", "gpt-").replace("gpt-35", "gpt-3-5")
    return _VERSION_FIRST.sub(r"claude-\2-\1", re.sub(r"^gpt(?=\d)", "gpt-", name))


def _stem_and_version(name: str) -> tuple[str, tuple[int, ...]]:
    stem, digits = _VERSION.findall(name)[0]
    return stem, tuple(int(number) for number in digits.removesuffix("-0").split("-") if number)
