"""Pinned releases from PyPI. Their wheels are unpacked and read, never installed or run."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

STORE = Path(os.environ.get("PROMPTLINT_CORPUS") or Path.home() / ".cache/promptlint-corpus")
CORPUS = Path(__file__).with_name("corpus.txt").read_text().split()
APPS = Path(__file__).with_name("apps.txt").read_text().split()
CONTROL = next(pin for pin in CORPUS if pin.startswith("django=="))  # it sends no prompt
# One wheel is picked whichever Python runs this.
_WHEEL_ONLY = ["--no-deps", "--only-binary=:all:", "--python-version=3.12", "--ignore-requires-python"]


def pip(*arguments: str | Path, python: str | Path = sys.executable) -> None:
    command = [python, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.run(command).returncode:
        sys.exit(f"pip {' '.join(map(str, arguments))} failed")


def unpacked(pin: str) -> Path:
    """The folder that holds the files of `name==version`."""
    target = STORE / "-".join(pin.split("=="))
    if target.is_dir():
        return target
    print(f"fetching {pin}", file=sys.stderr)
    STORE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=STORE) as temporary:
        pip("download", *_WHEEL_ONLY, "--dest", temporary, pin)
        (wheel,) = Path(temporary).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(contents := wheel.with_suffix(""))
        contents.rename(target)  # whole or not at all
    return target
