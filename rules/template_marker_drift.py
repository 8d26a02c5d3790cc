"""Hand-written chat markers differ from the model's chat template, or a second BOS is added."""

import re
from collections.abc import Iterator, Sequence

from promptlint.caching.families import Family, families_in, family_of
from promptlint.caching.witness import Witness
from promptlint.prompt import Severity, Span, Step, Text
from promptlint.rule import Fault, project_rule

USE_TEMPLATE = "send messages, and let the model's own chat template write the markers"
VALUE = "\ufffc"  # stands for a hole in a hand-written prompt


@project_rule("template-marker-drift", rank=120)
def check(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    first_paths: dict[str, tuple[Witness, list[Family]]] = {}
    for witness in witnesses:
        request = witness.request
        if request.retokenized:
            yield from _second_bos(witness, request.retokenized)
        if request.api != "completion":
            yield from _dated_template(witness)
            continue
        text = "".join(part.text if isinstance(part, Text) else VALUE for part in witness.layout.parts)
        written, own = families_in(text), family_of(request.model)
        if written and own:
            yield from _against_template(witness, text, written, own)
        elif written and request.model:
            other, others = first_paths.setdefault(request.model, (witness, written))
            if not any(family in others for family in written) and other.request.span != request.span:
                message = f"these are {written[0].name} markers, and another path sends this model {others[0].name}'s"
                steps = [Step(other.request.span, "the other path is sent here")]
                yield Fault(witness, "warning", _place(witness, written[0]), message, USE_TEMPLATE, "", steps)


def _against_template(witness: Witness, text: str, written: list[Family], own: Family) -> Iterator[Fault]:
    model = witness.request.model
    if own not in written:
        message = f"these are {written[0].name} chat markers, but {model} uses {own.name}'s"
        yield Fault(witness, "warning", _place(witness, written[0]), message, USE_TEMPLATE, "another family's markers")
    elif _engine_adds_bos(witness, own) and text.startswith(own.bos):
        message = f"the prompt starts with `{own.bos}`, and the engine adds another"
        yield Fault(
            witness, _bos_severity(own), _place(witness, own), message, f"leave out `{own.bos}`", "a second BOS"
        )
    elif not own.spacing_varies and (wanted := _misspelt_opening(text, own)):
        message = f"the chat template of {model} opens a turn with {wanted!r}, and this prompt spaces it differently"
        yield Fault(witness, "warning", _place(witness, own), message, USE_TEMPLATE, "differs from the template")


def _engine_adds_bos(witness: Witness, family: Family) -> bool:
    engines = ("vllm", "sglang", "llama.cpp") if family.adds_bos else family.engines_add_bos
    return witness.request.adds_special_tokens and witness.contract.platform in engines


def _bos_severity(family: Family | None) -> Severity:
    return "info" if family and not family.bos_source else "warning"


def _misspelt_opening(text: str, family: Family) -> str | None:
    """The first opening of a turn, with the close of the one before, whose whitespace the prompt gets wrong."""
    openings = [opening for opening, _ in family.turns.values() if opening.strip()]
    closings = {closing for _, closing in family.turns.values() if closing.strip()}
    joints = (
        [] if family.system_in_user else [closing + opening for closing in sorted(closings) for opening in openings]
    )
    for wanted in (*openings, *joints):
        pieces = re.findall(r"<[^<>]*>|\[[^][]*\]|\S", wanted)
        for match in re.finditer(r"\s*".join(map(re.escape, pieces)), text):
            found = text[match.start() : match.start() + len(wanted.lstrip())]
            if not wanted.lstrip().startswith(
                found.partition(VALUE)[0] if VALUE in found else found.ljust(len(wanted))
            ):
                return wanted
    return None


def _second_bos(witness: Witness, encoding: Step) -> Iterator[Fault]:
    family = family_of(witness.request.model)
    if family is None or family.adds_bos:
        which = witness.request.model if family else "most models"
        message = f"the chat template's text is encoded with special tokens again, which doubles the BOS of {which}"
        advice = "pass `add_special_tokens=False`, or let `apply_chat_template` tokenize"
        steps = [Step(witness.request.span, "the chat template is applied here"), encoding]
        yield Fault(witness, _bos_severity(family), encoding.span, message, advice, "adds a second BOS", steps)


def _dated_template(witness: Witness) -> Iterator[Fault]:
    if witness.contract.platform == "ollama":
        return  # it has templates of its own
    if witness.contract.tokenizer == "open" and witness.request.blocks and witness.encoder.injects_date:
        message = f"the chat template of {witness.request.model} puts today's date ahead of the prompt"
        advice = "every cached prefix ends at midnight: pin the date in the template if that matters"
        yield Fault(witness, "info", witness.request.span, message, advice)


def _place(witness: Witness, family: Family) -> Span:
    texts = (part for part in witness.layout.parts if isinstance(part, Text))
    marked = (part.span for part in texts if part.span and any(marker in part.text for marker in family.markers))
    return next(marked, witness.request.span)
