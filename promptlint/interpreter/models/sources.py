"""Where changing values come from: clocks, ids, chance, the user and the environment."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import containers
from promptlint.interpreter.models import models
from promptlint.interpreter.text import literal
from promptlint.interpreter.times import EPOCH_SECONDS, formatted_lifetime
from promptlint.interpreter.values import NONE, Arguments, Const, Items, Native, Provenance, Unknown, Value, constant
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


def _all(prefix: str, names: str) -> list[str]:
    return [f"{prefix}.{name}" for name in names.split()]


def clock(vm: "Interpreter", site: Site, lifetime: Lifetime = Lifetime.REQUEST) -> Unknown:
    reading = vm.made(
        Kind.CLOCK, lifetime, "the current time" if lifetime is Lifetime.REQUEST else "today's date", site
    )
    reading.path = "datetime.datetime()"
    return reading


@models(
    *_all("datetime.datetime", "now utcnow today"),
    *_all("time", "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns"),
    *_all("django.utils.timezone", "now"),
    *_all("arrow", "now utcnow"),
    *_all("pendulum", "now"),
    *_all("pandas.Timestamp", "now utcnow today"),
)
def _now(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    reading = clock(vm, arguments.site)
    return replace(reading, path=EPOCH_SECONDS) if callee.path.startswith("time.") else reading


@models(*_all("time", "ctime asctime localtime gmtime"), "django.utils.timezone.localtime")
def _now_by_default(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return None if arguments.positional else clock(vm, arguments.site)


@models("datetime.date.today", "django.utils.timezone.localdate", "pendulum.today")
def _today(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return clock(vm, arguments.site, Lifetime.DAY)


@models("time.strftime")
def _strftime(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    moment, pattern = arguments.get(1) or clock(vm, arguments.site), literal(vm, arguments.get(0))
    return Unknown("", arguments.site, (moment,), cap=formatted_lifetime(pattern) if pattern else Lifetime.REQUEST)


@models(
    *_all("uuid", "uuid1 uuid4 uuid6 uuid7"),
    "shortuuid.uuid",
    "ulid.ULID",
    "ulid.new",
    "nanoid.generate",
    "uuid_utils.uuid7",
    "uuid6.uuid7",
)
def _uuid(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    made = vm.made(Kind.UUID, Lifetime.REQUEST, "a new uuid", arguments.site)
    made.path = "uuid.UUID()"
    return made


def _is_seeded(vm: "Interpreter", callee: Unknown) -> bool:
    if callee.owner and callee.owner.arguments:
        return bool(callee.owner.arguments.values())
    return callee.path.startswith(("random.", "numpy.")) and vm.memo.get("seeded") is not None


@models("random.seed", "numpy.random.seed")
def _seed(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    if arguments.values():
        vm.memo["seeded"] = NONE
    return NONE


_GENERATORS = ("random", "random.Random()", "random.SystemRandom()", "numpy.random", "numpy.random.default_rng()")


@models(
    *(path for prefix in _GENERATORS for path in _all(prefix, "random randint randrange uniform getrandbits integers")),
    *_all("secrets", "token_hex token_urlsafe token_bytes randbelow"),
    "os.urandom",
)
def _random(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return None if _is_seeded(vm, callee) else vm.made(Kind.RANDOM, Lifetime.REQUEST, "a random value", arguments.site)


@models(
    *(path for prefix in _GENERATORS for path in _all(prefix, "sample choices shuffle permutation choice")),
    "secrets.choice",
)
def _draw(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    source, site = vm.resolve(arguments.get(0, "population") or NONE), arguments.site
    is_range = isinstance(source, Unknown) and source.path == "builtins.range()"
    if isinstance(source, Const) or is_range or _is_alphabet(source):
        return _random(vm, arguments, callee)
    items = containers.elements(vm, source, site)
    if callee.name == "choice":
        # One of a few constants only splits the cache.
        return containers.subscript(vm, source, Unknown("", site), site) if isinstance(source, Items) else None
    if (count := constant(vm.resolve(arguments.get(1, "k") or NONE), int)) and not any(item.spread for item in items):
        items = items[:count]
    drawn = (
        Items(items, vm.context, site) if _is_seeded(vm, callee) else containers.shuffled(vm, items, Kind.SHUFFLE, site)
    )
    if callee.name == "shuffle" and isinstance(source, Items | Unknown):
        (source if isinstance(source, Items) else containers.as_items(vm, source)).items = drawn.items
    return drawn


@models("asyncio.as_completed", "concurrent.futures.as_completed", "*.imap_unordered")
def _as_completed(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    results = Unknown("", arguments.site, arguments.values()[-1:])
    return containers.shuffled(
        vm, containers.elements(vm, results, arguments.site), Kind.COMPLETION_ORDER, arguments.site
    )


def _is_alphabet(value: Value) -> bool:
    return isinstance(value, Unknown) and (
        value.path.startswith("string.") or (value.operator == "+" and any(map(_is_alphabet, value.inputs)))
    )


class Counter(Native):
    site: Site


@models("itertools.count")
def _count(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Counter(arguments.site)


@models("os.getpid", "builtins.id", "builtins.hash")
def _of_this_process(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    made = vm.made(Kind.RANDOM, Lifetime.PROCESS, f"`{callee.name}()`, which differs between processes", arguments.site)
    return Unknown(
        "", arguments.site, (made, *arguments.values()) if callee.name == "hash" else (made,), operator="hash"
    )


@models(
    "builtins.input",
    "click.prompt",
    "rich.prompt.Prompt.ask",
    "sys.stdin.read",
    "sys.stdin.readline",
    "streamlit.chat_input",
    "*.receive_text",
    "*.prompt_async",
    "*.get_json",
)
def _input(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return vm.made(Kind.DATA, Lifetime.REQUEST, "the user's input", arguments.site)


@models("os.getenv", "os.environ.get")
def _environment(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    name = literal(vm, arguments.get(0, "key")) or ""
    provenance = Provenance("made", vm.context, Kind.DATA, Lifetime.DEPLOY, f"the setting `{name}`")
    return vm.memo.setdefault(
        ("environment", name or arguments.site),
        Unknown(name, arguments.site, provenance=provenance, default=arguments.get(1, "default") or NONE),
    )
