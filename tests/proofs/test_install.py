"""The package as a user gets it: in a new environment, away from the checkout."""

import subprocess
import sys
import zipfile

import pytest
from support import SPREAD

# Loaded by the new environment's Python at start-up.
NO_NETWORK = (
    "import sys; sys.addaudithook(lambda event, _: event == 'socket.getaddrinfo' and __import__('os')._exit(9))"
)


@pytest.fixture(scope="module")
def wheel(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, published], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_both_packages(wheel, published):
    tracked = subprocess.check_output(["git", "ls-files", "promptlint", "rules"], cwd=published, text=True).split()
    packed = {name.replace("promptlint_rules/", "rules/") for name in zipfile.ZipFile(wheel).namelist()}
    assert set(tracked) - packed == set()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_install_finds_a_fault_offline(project, wheel, published, tmp_path, source):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    requirement = wheel if source == "wheel" else f"git+{published.as_uri()}"
    subprocess.run([environment / "bin/pip", "install", "--quiet", "--no-compile", requirement], check=True)
    (next(environment.glob("lib/*/site-packages")) / "offline.pth").write_text(NO_NETWORK)

    def run(*arguments):
        command = [environment / "bin/promptlint", *arguments]
        return subprocess.run(command, cwd=project.root, env={"HOME": tmp_path}, capture_output=True, text=True)

    project.write(SPREAD)
    done = run("check")
    assert done.returncode == 1 and "warning[volatile-prefix]" in done.stdout, done.stderr
    assert "## Good" in run("rule", "volatile-prefix").stdout
