"""The page of `show --html`, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import REPOSITORY, app

HOSTILE = "</td></table><script>document.title = 1</script><img src=x onerror=alert(1)>"


@pytest.fixture
def opened(project):
    """Open a project's page. `requests` collects whatever it loads."""
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.requests = []
        page.on("request", lambda request: page.requests.append(request.url))

        def open_page():
            assert project.run("show", "--html", "map.html").returncode == 0
            page.goto((project / "map.html").as_uri())
            return page

        yield open_page


def test_the_bars_show_what_is_reused_costliest_first(project, opened):
    shutil.copytree(REPOSITORY / "examples", project / "examples")
    page = opened()
    assert len(page.requests) == 1
    places = page.locator("article h2").all_inner_texts()
    assert [place.split("/")[1] for place in places] == ["faulty"] * 3 + ["repaired"] * 3

    def share(article, state):
        width = sum(each.bounding_box()["width"] for each in article.locator(f".bar > .{state}").all())
        return width / article.locator(".bar").bounding_box()["width"]

    assert share(page.locator("article").first, "reused") < 0.05
    assert share(page.locator("article").last, "reused") > 0.9
    assert "$" in page.locator(".waste").first.inner_text()


def test_prompt_text_and_file_names_stay_text_and_fit_a_phone(project, opened):
    project.write({"<i>app.py": app(f'"{HOSTILE}{"x" * 300}" + RULES')})
    page = opened()
    page.set_viewport_size({"width": 375, "height": 700})
    page.locator("summary").click()
    assert page.locator("td.text").first.inner_text().startswith(HOSTILE)
    assert page.locator("h2").inner_text() == "<i>app.py:10"
    assert page.locator("script, img, i").count() == 0 and len(page.requests) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
