"""Where changing values come from: clocks, ids, chance, the user and the environment."""

from typing import TYPE_CHECKING

from promptlint.flow import containers
from promptlint.flow.library import models
from promptlint.flow.text import literal
from promptlint.flow.times import formatted_lifetime
from promptlint.flow.values import NONE, Arguments, Birth, Const, Items, Native, Unknown, Value, constant
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine


def _all(prefix: str, names: str) -> list[str]:
    return [f"{prefix}.{name}" for name in names.split()]


def clock(m: "Machine", site: Site, lifetime: Lifetime = Lifetime.REQUEST) -> Unknown:
    reading = m.made(Kind.CLOCK, lifetime, "the current time" if lifetime is Lifetime.REQUEST else "today's date", site)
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
def _now(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return clock(m, arguments.site)


@models(*_all("time", "ctime asctime localtime gmtime"), "django.utils.timezone.localtime")
def _now_by_default(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return None if arguments.positional else clock(m, arguments.site)


@models("datetime.date.today", "django.utils.timezone.localdate", "pendulum.today")
def _today(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return clock(m, arguments.site, Lifetime.DAY)


@models("time.strftime")
def _strftime(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    moment, pattern = arguments.get(1) or clock(m, arguments.site), literal(m, arguments.get(0))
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
def _uuid(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    made = m.made(Kind.UUID, Lifetime.REQUEST, "a new uuid", arguments.site)
    made.path = "uuid.UUID()"
    return made


def _is_seeded(m: "Machine", callee: Unknown) -> bool:
    if callee.owner and callee.owner.arguments:
        return bool(callee.owner.arguments.values())
    return callee.path.startswith(("random.", "numpy.")) and m.memo.get("seeded") is not None


@models("random.seed", "numpy.random.seed")
def _seed(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    if arguments.values():
        m.memo["seeded"] = NONE
    return NONE


_GENERATORS = ("random", "random.Random()", "random.SystemRandom()", "numpy.random", "numpy.random.default_rng()")


@models(
    *(path for prefix in _GENERATORS for path in _all(prefix, "random randint randrange uniform getrandbits integers")),
    *_all("secrets", "token_hex token_urlsafe token_bytes randbelow"),
    "os.urandom",
)
def _random(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return None if _is_seeded(m, callee) else m.made(Kind.RANDOM, Lifetime.REQUEST, "a random value", arguments.site)


@models(
    *(path for prefix in _GENERATORS for path in _all(prefix, "sample choices shuffle permutation choice")),
    "secrets.choice",
)
def _draw(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    source, site = m.resolve(arguments.get(0, "population") or NONE), arguments.site
    if isinstance(source, Const) or "string." in getattr(source, "site", site).source:
        return _random(m, arguments, callee)
    items = containers.elements(m, source, site)
    if callee.name == "choice":
        # One of a few constants only splits the cache.
        return containers.subscript(m, source, Unknown("", site), site) if isinstance(source, Items) else None
    if (count := constant(m.resolve(arguments.get(1, "k") or NONE), int)) and not any(item.spread for item in items):
        items = items[:count]
    drawn = (
        Items(items, m.context, site) if _is_seeded(m, callee) else containers.shuffled(m, items, Kind.SHUFFLE, site)
    )
    if callee.name == "shuffle" and isinstance(source, Items | Unknown):
        (source if isinstance(source, Items) else containers.as_items(m, source)).items = drawn.items
    return drawn


@models("asyncio.as_completed", "concurrent.futures.as_completed", "*.imap_unordered")
def _as_completed(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    results = Unknown("", arguments.site, arguments.values()[-1:])
    return containers.shuffled(
        m, containers.elements(m, results, arguments.site), Kind.COMPLETION_ORDER, arguments.site
    )


class Counter(Native):
    site: Site


@models("itertools.count")
def _count(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Counter(arguments.site)


@models("os.getpid", "builtins.id", "builtins.hash")
def _of_this_process(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    made = m.made(Kind.RANDOM, Lifetime.PROCESS, f"`{callee.name}()`, which differs between processes", arguments.site)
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
def _input(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return m.made(Kind.DATA, Lifetime.REQUEST, "the user's input", arguments.site)


@models("os.getenv", "os.environ.get")
def _environment(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    name = literal(m, arguments.get(0, "key")) or ""
    birth = Birth("made", m.context, Kind.DATA, Lifetime.DEPLOY, f"the setting `{name}`")
    return m.memo.setdefault(
        ("environment", name or arguments.site),
        Unknown(name, arguments.site, birth=birth, default=arguments.get(1, "default") or NONE),
    )
