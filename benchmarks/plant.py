"""How many faults promptlint reports when they are planted in the prompts of real applications.

plant.py                       every release of apps.txt: each miss and false alarm, then the score
plant.py --only gpt khoj       the releases of apps.txt and corpus.txt whose names hold one of these
plant.py FOLDER --keep COPIES  any project, and keep its two copies, whose lines the report names

One copy gets a changing value and a page of fixed text ahead of each long text that addresses a model. Its twin gets a
similar value that does no harm. Some of these texts never start a request, so a perfect linter would miss a few.
"""

import argparse
import ast
import random
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from linters import findings
from releases import APPS, CORPUS, unpacked
from rewrites import Function, header_length, parsed_files

# Not taken from promptlint's hints: the linter must not choose what it is tested on.
ADDRESS = re.compile(r"\W*(?:You(?: a|')re|Your (?:goal|job|role|task) is|Act as|As an? (?:AI|expert))\b")
SHORTEST = 200  # characters
QUESTION = re.compile(r"(?:user_)?(?:query|question)|user_(?:input|message)")
ASIDE = re.compile(r"(?i)(?:^|[._])(?:log|logger|logging|print|warn|len|count)(?:$|[._])")
# Each fault, and its twin.
VALUES = {
    "clock": ("planted_time.datetime.now().isoformat()", "planted_time.date.today().isoformat()"),
    "uuid": ("str(planted_uuid.uuid4())", "str(planted_uuid.UUID(int=7))"),
    "set": ("' '.join(PLANTED_SET)", "' '.join(sorted(PLANTED_SET))"),
    "question": ("str({question})", "str(planted_time.date.today().year)"),
    "template": ("{{ range(100000) | random }}", "{{ range(100000) | first }}"),
}
PAGE = " ".join(f"Rule {number} is to check each claim against its source." for number in range(125))  # 1,500 tokens
HEADER = "import datetime as planted_time, uuid as planted_uuid\nPLANTED_SET = {'read', 'write', 'browse'}\n"
TWIN_RULES = {"volatile-prefix", "unstable-order"}
FAULT_RULES = {*TWIN_RULES, "dynamic-before-static", "history-rewrite"}


class Plant(NamedTuple):
    path: str
    line: int
    kind: str


def addresses_a_model(text):
    return len(text) >= SHORTEST and bool(ADDRESS.match(text))


def text_of(node):
    """A literal's text, also through `dedent` and `strip`. A field counts as one character."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(text_of(part) or "_" for part in parts)
        case ast.Call(ast.Attribute(inner, "strip" | "lstrip" | "rstrip")):
            return text_of(inner)
        case ast.Call(function, [inner]) if ast.unparse(function).endswith(("dedent", "cleandoc")):
            return text_of(inner)
    return ""


def prompt_constants(tree):
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                if name.isupper() and addresses_a_model(text_of(value)):
                    yield name


def first_prompt(nodes, constants):
    """Docstrings, inner definitions and texts that are only looked at don't count."""
    for node in nodes:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Expr(ast.Constant()):
                continue
            case ast.Compare() | ast.Raise() | ast.pattern():
                continue
            case ast.Call(function) if ASIDE.search(ast.unparse(function)):
                continue
            case ast.Name(name, ast.Load()) if name in constants:
                return node
            case ast.Constant() | ast.JoinedStr():
                found = node if addresses_a_model(text_of(node)) else None
            case _:
                found = first_prompt(ast.iter_child_nodes(node), constants)
        if found:
            return found
    return None


def runs_once(function):
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    return function.name in ("__init__", "__new__", "__post_init__") or "cache" in decorators


def plant_in_module(folder, path, tree, constants, is_twin, seed):
    sites = [
        (function, prompt)
        for function in ast.walk(tree)
        if isinstance(function, Function) and not runs_once(function)
        if (prompt := first_prompt(function.body, constants))
    ]
    if not sites:
        return []
    lines = (folder / path).read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    # A page for each prompt, since two prompts that start alike would share a cache entry.
    header = HEADER + "".join(f"PLANTED_{n} = ' Part {n} of {Path(path).stem}. {PAGE} '\n" for n in range(len(sites)))
    insertions, plants = [], []
    for number, (function, prompt) in enumerate(sites):
        question = next((each.arg for each in function.args.args if QUESTION.fullmatch(each.arg)), None)
        kinds = ["clock", "uuid", "set", *(["question"] if question else [])]
        kind = random.Random(f"{seed}{path}:{prompt.lineno}").choice(kinds)
        opening = f"({VALUES[kind][is_twin].format(question=question)} + PLANTED_{number} + "
        insertions += [(prompt.lineno, prompt.col_offset, opening), (prompt.end_lineno, prompt.end_col_offset, ")")]
        plants.append(Plant(path, prompt.lineno + header.count("\n"), kind))
    at = header_length(tree)
    insertions.append((tree.body[at - 1].end_lineno + 1 if at else 1, 0, header))
    for line, column, text in sorted(insertions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + text.encode() + lines[line - 1][column:]
    (folder / path).write_bytes(b"".join(lines))
    return plants


def is_shipped(path):
    return not re.search(r"(?:^|/)(?:\.|tests?/|test_)|_test\.py$", path)


def plant(folder, is_twin, seed):
    """Edit a project in place. A seed gives the faults and their twins the same places."""
    defined = {path: set(prompt_constants(tree)) for path, tree in parsed_files(folder) if is_shipped(path)}
    definitions = Counter(name for names in defined.values() for name in names)
    for path, tree in parsed_files(folder):  # again, since a large project's trees take gigabytes
        if path in defined:
            imported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias) and not node.asname}
            constants = defined[path] | {name for name in imported if definitions[name] == 1}
            yield from plant_in_module(folder, path, tree, constants, is_twin, seed)
    for file in sorted(file for suffix in ("j2", "jinja", "jinja2") for file in folder.rglob(f"*.{suffix}")):
        path, text = file.relative_to(folder).as_posix(), file.read_text("utf-8", errors="replace")
        if is_shipped(path) and addresses_a_model(text):
            file.write_text(f"{VALUES['template'][is_twin]} {PAGE}\n{text}", "utf-8")
            yield Plant(path, 1, "template")


def trial(project, copies, is_twin, seed):
    """For each plant in a new copy of a project, whether a warning blames it."""
    copy = copies / project.name / ("twins" if is_twin else "faults")
    plants = list(plant(shutil.copytree(project, copy), is_twin, seed))
    blamed = set()
    for each in findings("promptlint", copy) if plants else ():
        # The page can rightly raise a fault near a twin to a warning, so a twin is blamed only in its own place.
        if each.is_warning and each.rule in (TWIN_RULES if is_twin else FAULT_RULES):
            blamed.update([(each.path, each.line)], () if is_twin else each.trace[:-1])
    return {each: (each.path, each.line) in blamed for each in sorted(plants)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="TEXT")
    parser.add_argument("--keep", type=Path, metavar="COPIES", help="a new folder")
    parser.add_argument("--seed", default="", help="another choice of fault for each prompt")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists")
    if missing := [folder for folder in options.folders if not folder.is_dir()]:
        parser.error(f"{missing[0]} is no folder")
    pins = [pin for pin in (*CORPUS, *APPS) if any(text in pin for text in options.only)]
    shares, planted, caught, alarms = [], Counter(), Counter(), 0
    for project in [*options.folders, *map(unpacked, pins if options.folders or options.only else APPS)]:
        project = project.resolve()
        with TemporaryDirectory() as scratch:
            faults, twins = (
                trial(project, options.keep or Path(scratch), twin, options.seed) for twin in (False, True)
            )
        print(f"{project.name:<28}{sum(faults.values()):3} of {len(faults)}", flush=True)
        for each in faults:
            for verdict in ["missed"] * (not faults[each]) + ["false alarm"] * twins[each]:
                print(f"  {verdict}: {each.path}:{each.line} {each.kind}")
        shares += [fmean(faults.values())] if faults else []
        planted.update(each.kind for each in faults)
        caught.update(each.kind for each in faults if faults[each])
        alarms += sum(twins.values())
    if not shares:
        sys.exit("found no prompt to plant a fault in")
    print(*(f"{kind} {caught[kind]} of {planted[kind]}" for kind in sorted(planted)), sep=", ")
    print(f"caught {caught.total()} of {planted.total()}, {fmean(shares):.0%} by project; {alarms} twins flagged")


if __name__ == "__main__":
    main()
