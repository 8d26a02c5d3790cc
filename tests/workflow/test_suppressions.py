import pytest
from support import CLEAN, FAULTY, SPREAD, app

IGNORE = "# promptlint: ignore[volatile-prefix] -- the time must come first"


@pytest.mark.parametrize(
    "source",
    [
        app(comment=f"  {IGNORE}"),
        app(comment="  #promptlint:ignore[ volatile-prefix ]"),
        app(comment=f"  # noqa: E501  {IGNORE}"),
        app(above=IGNORE),
        app(above=f"{IGNORE}\n\n    # More words."),
        app('(\n"Hello. "\nf"{datetime.now()} {RULES}"\n)', above=IGNORE),
        app(f'"".join([\n{IGNORE}\nstr(\ndatetime.now()\n),\nRULES,\n])'),
        app('f"""\n{datetime.now()}\n{RULES}\n"""', comment=f"  {IGNORE}"),
        FAULTY.replace("input=question)", f"input=question)  {IGNORE}"),
        FAULTY.replace("def answer", f"{IGNORE}\n@staticmethod\ndef answer"),
        app(comment=f"  {IGNORE}").replace("\n", "\r\n"),
    ],
    ids=["end", "terse", "second", "above", "gap", "statement", "item", "string", "request", "function", "crlf"],
)
def test_a_comment_silences_the_finding(project, source):
    report = project.write({"app.py": source}).report()
    assert (report["findings"], report["summary"]["suppressed"]) == ([], 1)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("shop/clock.py", "isoformat()", f"isoformat()  {IGNORE}"),
        ("shop/system.j2", "It is", f"{{{IGNORE} #}}\nIt is"),
    ],
)
def test_a_comment_counts_anywhere_on_the_trace(project, path, old, new):
    project.write({**SPREAD, path: SPREAD[path].replace(old, new)})
    assert project.found() == project.found(path) == project.found("shop/bot.py") == []


def test_text_in_a_string_is_not_a_comment(project):
    project.write({"app.py": app(f'f"""{{datetime.now()}} {IGNORE}\n{IGNORE}\n{{RULES}}"""')})
    assert project.found() == [("volatile-prefix", "app.py", 9)]


@pytest.mark.parametrize("above", [f"pass  {IGNORE}", f"{IGNORE}\n    if question: pass\n    else:\n        pass"])
def test_a_comment_covers_no_more_than_its_statement(project, above):
    found = project.write({"app.py": app(above=above)}).found()
    assert [rule for rule, _, _ in found] == ["unused-suppression", "volatile-prefix"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (app("RULES", comment=f"  {IGNORE}"), "silences no `volatile-prefix` finding"),
        (app(comment="  # promptlint: ignore[volatile-prefix, unstable-order]"), "no `unstable-order` finding"),
        (app("RULES", comment="  # promptlint: ignore[volatile_prefix]"), "did you mean `volatile-prefix`?"),
        (app("RULES", comment="  # promptlint: ignore"), "names no rule"),
    ],
    ids=["repaired", "one of two", "misspelt", "bare"],
)
def test_unused_suppression(project, source, message):
    (finding,) = project.write({"app.py": source}).report()["findings"]
    assert (finding["rule"], finding["severity"], finding["line"]) == ("unused-suppression", "warning", 9)
    assert source.split("\n")[8][finding["column"] - 1 :].startswith("# promptlint")
    assert message in finding["message"]


def test_a_comment_is_not_called_unused_where_nothing_was_looked_for(project):
    stale = f"x = 1  {IGNORE}\n"
    project.write({"app.py": CLEAN, "tests/test_app.py": stale, "README.md": stale})
    project.write({"kept.py": "x = 1  # promptlint: ignore[volatile-prefix, unused-suppression]\n"})
    assert project.found() == []
    project.write({"old.py": stale})
    assert project.found("--ignore", "volatile-prefix") == project.found("--ignore", "unused-suppression") == []
    assert project.found("app.py") == []
    assert project.found() == [("unused-suppression", "old.py", 1)]
