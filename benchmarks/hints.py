"""In how many real applications each word of promptlint/hints.toml occurs. It fails if one is too rare.

hints.py          the words that fewer than three applications use
hints.py --all    every word

A word counts as a part of an identifier, outside comments and strings. A phrase counts in Python and in prompt files.
A rare word passes if its hint's `kept` table gives a reason for it.
"""

import argparse
import re
import sys
from collections import Counter

from releases import APPS, CONTROL, CORPUS, unpacked

from promptlint.hints import HINTS, PHRASES, split

ENOUGH = 3  # applications
PROMPT_FILES = {".j2", ".jinja", ".jinja2", ".json", ".md", ".prompt", ".toml", ".txt", ".yaml", ".yml"}
# Faster than `tokenize`, and it reads files that are written for a newer Python.
_NOT_CODE = re.compile(r"""#.*|"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")


def used(folder):
    """The words of a project's identifiers, and those of the hints' phrases that its text holds."""
    names, phrases = set(), set()
    for file in folder.rglob("*"):
        if (file.suffix == ".py" or file.suffix in PROMPT_FILES) and file.is_file():
            text = file.read_text("utf-8", errors="replace")
            phrases.update([phrase for phrase in PHRASES if phrase not in phrases and phrase in text])
            if file.suffix == ".py":
                names.update(re.findall(r"\w+", _NOT_CODE.sub(" ", text)))
    return phrases.union(*map(split, names))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    pins = [pin for pin in (*CORPUS, *APPS) if pin != CONTROL]
    counts = Counter(word for pin in pins for word in used(unpacked(pin)))
    total = failures = 0
    for name, hint in HINTS.items():
        for word in sorted(hint.get("phrases") or hint["words"].split(), key=counts.__getitem__):
            is_rare, reason = counts[word] < ENOUGH, hint.get("kept", {}).get(word)
            total += 1
            failures += is_rare and not reason
            if is_rare or options.all:
                print(f"{name:<14}{word!r:<26}{counts[word]:3}  {(reason or 'too rare') if is_rare else ''}".rstrip())
    print(f"{failures} of {total} words are in fewer than {ENOUGH} of {len(pins)} applications, with no reason to stay")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
