"""Models of the standard library and of template engines: one module for each family of functions."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from promptlint.interpreter.values import Arguments, Unknown, Value

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

# Returns None where it can't say more than "something that derives from the arguments".
Model = Callable[["Interpreter", Arguments, Unknown], Value | None]
_MODELS: dict[str, Model] = {}


def models(*paths: str) -> Callable[[Model], Model]:
    """Register a function as the model of these dotted names. `*.name` is that method of any unknown object."""

    def register(model: Model) -> Model:
        _MODELS.update(dict.fromkeys(paths, model))
        return model

    return register


@cache
def _registry() -> dict[str, Model]:
    for each in iter_modules(__path__):
        import_module(f"{__name__}.{each.name}")
    return _MODELS


def model_for(callee: Unknown) -> Model | None:
    registry = _registry()
    return registry.get(callee.path) or (registry.get(f"*.{callee.name}") if callee.owner else None)
