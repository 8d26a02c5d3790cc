import pytest
from hypothesis import settings
from support import REPOSITORY, Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_environment(tmp_path_factory):
    """Keep the tests out of the user's cache, models, colour settings, git repository and CI job."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROMPTLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PROMPTLINT_MODELS", str(tmp_path_factory.mktemp("models")))
        for name in ("NO_COLOR", "FORCE_COLOR", "PROMPTLINT_DEBUG", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
            patch.delenv(name, raising=False)
        for name in ("GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE", "CI_PROJECT_DIR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    """An empty project, and the installed command to run in it."""
    return Project(tmp_path.resolve() / "project").write({"pyproject.toml": ""})


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The work tree as a git repository of its own, as a user would fetch it."""
    copy = Project(tmp_path_factory.mktemp("published"))
    paths = Project(REPOSITORY).git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    copy.write({path: (REPOSITORY / path).read_bytes() for path in paths if (REPOSITORY / path).is_file()}).commit()
    return copy.root
