"""What a change to the analysis does to the findings on real applications.

snapshot.py BEFORE                    keep each release's report in the folder BEFORE
snapshot.py AFTER --against BEFORE    the same, and list the warnings that came and went
"""

import argparse
import json
import resource
import subprocess
from collections import Counter
from pathlib import Path

from linters import command, parsed
from releases import APPS, CORPUS, unpacked


def take(pin):
    """A release's report, with the CPU seconds that it took."""
    started, before = command("promptlint"), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(started, cwd=unpacked(pin), stdout=subprocess.PIPE).stdout
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return parsed(output, started, unpacked(pin)) | {"seconds": seconds}


def warnings(report):
    return {
        f"{each['path']}:{each['line']} {each['rule']}": each["message"]
        for each in report["findings"]
        if each["severity"] != "info"
    }


def tally(report):
    counts = Counter(each["status"] for each in report["prompts"])
    counts.update(seconds=report["seconds"], warnings=len(warnings(report)), info=report["summary"]["findings"]["info"])
    return counts


def row(name, counts):
    keys = ("warnings", "info", "resolved", "partial", "opaque")
    return f"{name:<28}{counts['seconds']:6.1f} s  " + "  ".join(f"{counts[key]:3} {key}" for key in keys)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="only releases whose name holds TEXT")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    total, earlier = Counter(), Counter()
    for pin in (pin for pin in (*CORPUS, *APPS) if any(text in pin for text in options.only)):
        report = take(pin)
        (options.folder / f"{pin}.json").write_text(json.dumps(report, indent=1))
        total.update(tally(report))
        print(row(pin, tally(report)), flush=True)
        if options.against:
            old = json.loads((options.against / f"{pin}.json").read_text())
            earlier.update(tally(old))
            for sign, one, other in (("-", warnings(old), warnings(report)), ("+", warnings(report), warnings(old))):
                for key in sorted(one.keys() - other.keys()):
                    print(f"  {sign} {key}: {one[key]}")
    print(row("all", total), *([row("before", earlier)] if options.against else []), sep="\n")


if __name__ == "__main__":
    main()
