"""How many of a project's direct SDK calls `promptlint check` lists under `prompts`.

Usage: python benchmarks/coverage.py FOLDER...

The calls are counted with `ast` alone, by the names that lead to them, so the count owes nothing to promptlint.
"""

import ast
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TEST_CODE = re.compile(r"(^|/)(tests?|testing|__tests__)/|(^|/)(test_[^/]*|[^/]*_test|conftest|tests)\.py$")
# The end of a call's dotted name, and a package that its file must mention.
SDK_CALLS = [
    (r"completions\.(create|parse|stream)|responses\.(create|parse|stream)", ""),
    (r"messages\.(create|parse|stream|tool_runner)", "anthropic"),
    (r"generate_content(_stream|_async)?|interactions\.create|caches\.create", "google"),
    (r"converse(_stream)?|invoke_model(_with_response_stream)?", "bedrock"),
    (r"litellm\.(a?completion|batch_completion|a?responses)|^a?completion", "litellm"),
    (r"chat\.(complete|stream|parse)(_async)?", "mistralai"),
    (r"(ollama|client)\.(chat|generate)", "ollama"),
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
        # Embeddings go through the same Bedrock call, and are no prompts.
        if TEST_CODE.search(path) or re.search("embed|rerank", path):
            continue
        try:
            tree = ast.parse(text)
        except SyntaxError:
            print(f"  not counted, since this Python can't parse it: {path}")
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and re.search(rf"(?<![^._])({wanted})$", name := dotted(node.func)):
                yield path, node.lineno, name


def listed(root: Path) -> set[tuple[str, int]]:
    command = [sys.executable, "-m", "promptlint", "check", "--isolated", "--no-cache", "--output-format", "json"]
    report = json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE).stdout)
    return {(prompt["path"], prompt["line"]) for prompt in report["prompts"] if not prompt.get("assumed")}


def main(folders: list[str]) -> None:
    total = missed = 0
    for root in map(Path, folders):
        calls, prompts = list(direct_calls(root)), listed(root)
        misses = [call for call in calls if call[:2] not in prompts]
        print(f"{root.name}: {len(calls) - len(misses)} of {len(calls)}", flush=True)
        for path, line, name in misses:
            print(f"  {path}:{line} {name}")
        total, missed = total + len(calls), missed + len(misses)
    print(f"{total - missed} of {total} direct calls are listed" + (f": {1 - missed / total:.1%}" if total else ""))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
