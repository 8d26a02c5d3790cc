import pickle

import pytest
from support import FAULTY, Project, app

from promptlint.project import open_project


def paths(found):
    return [path for _, path, _ in found]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("exclued = []", "unknown key `exclued`; did you mean `exclude`?"),
        ("per_file_ignores = {}", "did you mean `per-file-ignores`?"),
        ("root = '/'", "unknown key `root`"),
        ("senders.'llm.ask'.sytem = 'a'", "did you mean `system`? (in `senders.llm.ask`)"),
        ("lifetimes.user = 'sesion'", "did you mean `session`?"),
        ("contracts.ours.minimun = 5", "did you mean `minimum`?"),
        ("contracts.ours.markers = 'requird'", "did you mean `required`?"),
        ("select = 'ALL'", "Expected `array`, got `str` - at `select`"),
        ("exclude = ['']", "is empty"),
        ("per-file-ignores.'*.py' = ['volatile']", "did you mean `volatile-prefix`?"),
        ("model = ", "not valid TOML"),
        (b"model = '\xff'", "not UTF-8"),
    ],
)
def test_a_wrong_config_exits_2_with_advice(project, config, message):
    done = project.write({"promptlint.toml": config, "app.py": FAULTY}).run("check")
    assert done.returncode == 2
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


def test_which_config_is_read(project):
    ignoring = "ignore = ['volatile-prefix']\n"
    project.write({"pyproject.toml": f"[tool.promptlint]\n{ignoring}", "pkg/pyproject.toml": "", "pkg/app.py": FAULTY})
    assert project.found() == project.found(cwd="pkg") == []
    assert paths(project.write({"promptlint.toml": ""}).found()) == ["pkg/app.py"]
    assert project.write({"ci/lint.toml": ignoring}).found("--config", "ci/lint.toml") == []
    assert project.write({"pkg/promptlint.toml": ignoring}).found("pkg") == []


def test_a_config_saved_on_windows(project):
    project.write({"app.py": FAULTY, "pyproject.toml": "\ufeff[tool.promptlint]\r\nexclude = ['app.py']\r\n"})
    assert project.found() == []


def test_a_broken_pyproject_that_is_not_ours_is_left_alone(project):
    assert paths(project.write({"app.py": FAULTY, "pyproject.toml": "[project"}).found()) == ["app.py"]


def test_per_file_settings_are_relative_to_the_config(project):
    source = "import os\n" + app(model='os.environ["MODEL"]')
    config = """
        model = "gpt-4.1"
        per-file-models = { "pkg/old/" = "gpt-4o", "legacy.py" = "gpt-4o-mini" }
        per-file-ignores = { "pkg/old/*.py" = ["ALL"], "/app.py" = ["volatile-prefix"], "!pkg/" = ["ALL"] }
    """
    project.write({"promptlint.toml": config, "pkg/pyproject.toml": ""})
    project.write({"pkg/app.py": source, "pkg/old/a.py": source, "pkg/old/legacy.py": source})
    report = project.report(cwd="pkg")
    assert [prompt["model"] for prompt in report["prompts"]] == ["gpt-4.1", "gpt-4o", "gpt-4o-mini"]
    assert [finding["path"] for finding in report["findings"]] == ["app.py"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], ["app.py"]),
        (["--exclude", "app.py"], ["vendor/lib.py"]),
        (["--extend-exclude", "./app.py"], []),
        (["vendor/lib.py"], ["vendor/lib.py"]),
        (["vendor"], ["vendor/lib.py"]),
        (["--force-exclude", "vendor/lib.py", "vendor", "app.py"], ["app.py"]),
        (["tests/test_app.py"], ["tests/test_app.py"]),
        (["tests"], ["tests/test_app.py"]),
        (["--force-exclude", "tests/test_app.py"], []),
    ],
)
def test_exclusions_and_tests_give_way_to_names(project, flags, expected):
    project.write(dict.fromkeys(["app.py", "vendor/lib.py", "tests/test_app.py"], FAULTY))
    assert paths(project.write({"promptlint.toml": "exclude = ['vendor/']"}).found(*flags)) == expected


def test_the_walk_skips_what_git_ignores_and_environments(project):
    project.write(dict.fromkeys([".hidden/a.py", "out/b.py", "node_modules/c.py", "py311/d.py"], FAULTY))
    project.write({".gitignore": "out/\n", "py311/pyvenv.cfg": ""}).git("init", "-q")
    assert paths(project.found()) == [".hidden/a.py"]
    assert paths(project.found("--no-respect-gitignore")) == [".hidden/a.py", "out/b.py"]
    assert paths(project.found("out")) == paths(project.found("out/b.py")) == ["out/b.py"]


def test_a_root_whose_name_looks_like_a_pattern(tmp_path):
    project = Project(tmp_path / "[new] app*").write({"promptlint.toml": "exclude = ['a.py']"})
    assert paths(project.write({"a.py": FAULTY, "b.py": FAULTY}).found()) == ["b.py"]


@pytest.mark.parametrize(
    ("cwd", "named", "root"),
    [
        ("repo/docs", [], "repo"),
        ("repo", ["pkg/a.py"], "repo"),
        ("repo/pkg", [], "repo/pkg"),
        ("repo", ["own/a.py"], "repo/own"),
        ("repo", ["own/a.py", "pkg"], "repo"),
        ("loose", ["deep/a.py"], "loose"),
        ("loose", ["../repo/docs"], "repo"),
        ("repo", ["../loose/deep/a.py"], "loose/deep"),
    ],
)
def test_the_root(tmp_path, monkeypatch, cwd, named, root):
    markers = ["repo/.git/HEAD", "repo/pkg/pyproject.toml", "repo/own/promptlint.toml"]
    sources = ["repo/docs/a.py", "repo/pkg/a.py", "repo/own/a.py", "loose/deep/a.py"]
    Project(tmp_path).write(dict.fromkeys(markers + sources, ""))
    monkeypatch.chdir(tmp_path / cwd)
    files, _ = open_project(named)
    assert files.root == tmp_path.resolve() / root
    assert pickle.loads(pickle.dumps(files)) == files


def test_two_projects_at_once_are_refused(project):
    Project(project.root.parent / "other").write({"pyproject.toml": ""})
    done = project.run("check", ".", "../other")
    assert done.returncode == 2 and "check one at a time" in done.stderr
