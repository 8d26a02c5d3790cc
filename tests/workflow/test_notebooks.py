import ast

import pytest
from support import FAULTY, notebook

from promptlint.source.notebook import Notebook


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\n!pip install it's \\\n  more",
        "files = !ls\nhome = %env HOME",
        "if True:\n    %time print(1)\n    !ls",
        "print?\nos.path??\n?len",
        "pip install -q openai",
        "\n%%bash\necho $(date",
        "%%capture\nimport os\r\n",
        "x = 1  # it's (\n!ls",
    ],
)
def test_magics_become_python_on_the_same_lines(cell):
    book = Notebook(notebook(cell, "## Notes", "a = 1\nlast = 2"))
    assert book.locate(ast.parse(book.python).body[-1].lineno) == (3, 2)
    assert book.lines_before(3) == cell.count("\n") + 1


@pytest.mark.parametrize(
    "cell", ['p = """\n%s it\n!important\nwhy?\n"""', "p = ('%s'\n% 1\n!= 2)", "p = 5 \\\n% 2", "ls = 1"]
)
def test_python_that_looks_like_a_magic_is_kept(cell):
    assert Notebook(notebook(cell)).python == cell + "\n"


def test_a_suppression_works_in_a_cell(project):
    head, body = FAULTY.split("\n\n\n")
    stale = "x = 1  # promptlint: ignore[volatile-prefix]"
    project.write({"n.ipynb": notebook(head, f"# promptlint: ignore[volatile-prefix]\n{body}", stale)})
    (finding,) = project.report()["findings"]
    assert (finding["rule"], finding["cell"], finding["line"]) == ("unused-suppression", 3, 1)


def test_other_languages_are_skipped_and_a_broken_notebook_costs_one_line(project):
    project.write({"r.ipynb": notebook("messages <- openai(", language="R"), "cut.ipynb": notebook(FAULTY)[:-40]})
    (error,) = project.report()["errors"]
    assert error["path"] == "cut.ipynb" and "not a notebook" in error["message"]
