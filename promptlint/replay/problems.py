"""Why an entry of a log is not replayed. Each message says what is wrong with it."""


class BadRequest(ValueError):
    """It can't be read."""


class Unjudgeable(BadRequest):
    """It is a request, but the log holds too little of its prompt."""


class LeftOut(BadRequest):
    """It never reached a model's cache. The message follows "3 lines"."""


def cut_short(by: str) -> Unjudgeable:
    return Unjudgeable(f"the prompt is cut short (truncated) by {by}")
