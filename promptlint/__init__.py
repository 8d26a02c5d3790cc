"""Finds the Python code that defeats LLM prompt caching.

Each name is imported when it is first used, so that `import promptlint` costs next to nothing.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from promptlint.api import check as check
    from promptlint.caching.prefix import best_match as best_match
    from promptlint.caching.prefix import common_prefix_len as common_prefix_len
    from promptlint.caching.prefix import reusable_aligned as reusable_aligned
    from promptlint.caching.prefix import reusable_tokens as reusable_tokens
    from promptlint.caching.savings import Savings as Savings
    from promptlint.caching.savings import savings as savings
    from promptlint.config import SetupError as SetupError
    from promptlint.prompt import Finding as Finding
    from promptlint.replay.compare import Comparison as Comparison
    from promptlint.replay.compare import Difference as Difference
    from promptlint.replay.compare import assert_shared_prefix as assert_shared_prefix
    from promptlint.replay.compare import compare as compare
    from promptlint.result import Result as Result

_EXPORTS = {
    "api": ("check",),
    "caching.prefix": ("best_match", "common_prefix_len", "reusable_aligned", "reusable_tokens"),
    "caching.savings": ("Savings", "savings"),
    "config": ("SetupError",),
    "prompt": ("Finding",),
    "replay.compare": ("Comparison", "Difference", "assert_shared_prefix", "compare"),
    "result": ("Result",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'promptlint' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"promptlint.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
