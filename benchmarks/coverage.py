"""How many of a project's direct SDK calls `promptlint check` lists under `prompts`.

Usage: python benchmarks/coverage.py FOLDER...

The calls are counted with `ast` alone, by the names that lead to them, so the count owes nothing to promptlint.
"""

import ast
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

TEST_CODE = re.compile(r"(^|/)(tests?|testing|__tests__)/|(^|/)(test_[^/]*|[^/]*_test|conftest|tests)\.py$")
NO_PROMPT = re.compile("embed|rerank", re.I)  # files and functions that use the same Bedrock call for other models
# The end of a call's dotted name, and a package that its file must mention.
SDK_CALLS = [
    (r"completions\.(create|parse|stream)|responses\.(create|parse|stream)", ""),
    (r"messages\.(create|parse|stream|tool_runner)", "anthropic"),
    (r"generate_content(_stream|_async)?|interactions\.create|caches\.create", "google"),
    (r"converse(_stream)?|invoke_model(_with_response_stream)?", "bedrock"),
    (r"litellm\.(batch_completion|a?responses)|(?<!self\.)a?completion", "litellm"),
    (r"chat\.(complete|stream|parse)(_async)?", "mistralai"),
    (r"_?(ollama|client)\.(chat|generate)", "ollama"),
    (r"apply_chat_template", ""),
]


def dotted(node: ast.expr) -> str:
    match node:
        case ast.Attribute(attr=name) if name.startswith("with_"):
            return dotted(node.value)
        case ast.Attribute():
            return f"{dotted(node.value)}.{node.attr}"
        case ast.Call():
            return dotted(node.func)
        case ast.Await():
            return dotted(node.value)
    return getattr(node, "id", "")


def direct_calls(root: Path) -> Iterator[tuple[str, int, str]]:
    for file in sorted(root.rglob("*.py")):
        path, text = file.relative_to(root).as_posix(), file.read_text("utf-8", errors="replace")
        wanted = "|".join(pattern for pattern, package in SDK_CALLS if package in text.lower())
        if TEST_CODE.search(path) or not re.search(wanted, re.sub(r"\s+|\.with_\w+", "", text)):
            continue
        try:
            tree = ast.parse(text)
        except SyntaxError:
            print(f"  not counted, since this Python can't parse it: {path}")
            continue
        for call in calls_in(tree, path):
            if re.search(rf"(^|\.)({wanted})$", name := dotted(call.func)):
                yield path, call.lineno, name


def calls_in(node: ast.AST, name: str) -> Iterator[ast.Call]:
    if not NO_PROMPT.search(name):
        yield from [node] if isinstance(node, ast.Call) else []
        for child in ast.iter_child_nodes(node):
            yield from calls_in(child, getattr(child, "name", None) or "")


def statuses(root: Path) -> dict[tuple[str, int], str]:
    """The best status at each line that is listed."""
    command = [sys.executable, "-m", "promptlint", "check", "--isolated", "--no-cache", "--output-format", "json"]
    prompts = json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE).stdout)["prompts"]
    return {(each["path"], each["line"]): each["status"] for each in sorted(prompts, key=lambda each: each["status"])}


def main(folders: list[str]) -> None:
    counts = Counter[str]()
    for root in map(Path, folders):
        calls, listed = list(direct_calls(root)), statuses(root)
        misses = [call for call in calls if call[:2] not in listed]
        print(f"{root.name}: {len(calls) - len(misses)} of {len(calls)}", flush=True)
        for path, line, name in misses:
            print(f"  {path}:{line} {name}")
        counts.update(listed.get(call[:2], "missed") for call in calls)
    if total := counts.total():
        kinds = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        print(f"{1 - counts['missed'] / total:.1%} of {total} direct calls are listed: {kinds}")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
