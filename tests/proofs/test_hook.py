"""The hook, installed and run by the real pre-commit."""

import os
import subprocess

from support import FAULTY, SPREAD


def test_pre_commit_reports_the_prompt_that_a_staged_template_breaks(project, published, tmp_path):
    def try_hook(*arguments):
        project.git("add", "-A")
        return subprocess.run(
            ["pre-commit", "try-repo", published, "promptlint", *arguments],
            cwd=project.root,
            env={**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "pre-commit")},
            capture_output=True,
            text=True,
        )

    steady = SPREAD["shop/system.j2"].replace("{{ now }}", "open")
    project.write({**SPREAD, "shop/system.j2": steady, "old.py": FAULTY}).commit()

    project.write({"shop/system.j2": SPREAD["shop/system.j2"]})
    broken = try_hook()
    assert broken.returncode == 1, broken.stdout
    assert "volatile-prefix" in broken.stdout and "shop/system.j2:2" in broken.stdout
    assert "old.py" not in broken.stdout

    project.write({"shop/system.j2": steady + "Be kind.\n", "tests/test_bot.py": FAULTY, "README.md": "# Shop\n"})
    repaired = try_hook()
    assert repaired.returncode == 0 and "Passed" in repaired.stdout, repaired.stdout
