"""What a finding says where its model, or that model's contract, is a guess."""

from promptlint.caching.contract import Contract
from promptlint.prompt import Request


def guesses(request: Request, contract: Contract) -> list[str]:
    taken = "a typical cache" if contract.nominal else f'the contract "{contract.name}"'
    if request.model is None:
        return [f"the model can't be seen, so {taken} is a guess: set `model` in the config"]
    sources = {
        "default": f"the model is a guess: {request.model} is only a default, or one of several",
        "config": f"the model can't be seen, so the config's {request.model} is assumed",
    }
    found = [sources[request.model_source]] if request.model_source in sources else []
    if contract.guess or contract.nominal:
        found.append(f"how {request.model} caches here is not known, so {taken} is a guess: see `contracts`")
    return found
