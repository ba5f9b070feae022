"""The page and /docs, in headless Chromium."""

import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from serving import kit

from nextpick.serving.app import create_app
from nextpick.serving.service import Service
from nextpick.serving.store import Store

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = kit.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, folder, tmp_path):
    """Open the page, and check afterwards that it asked no other host and threw no error."""

    @contextmanager
    def visiting(key=None, width=1200):
        app = create_app(Service(folder, Store(tmp_path / "store.db", create=True)), key)
        server = uvicorn.Server(uvicorn.Config(app, port=(port := kit.trials.free_port()), ws="none", log_config=None))
        (thread := threading.Thread(target=server.run)).start()
        address, asked, errors = f"http://127.0.0.1:{port}/", [], []
        try:
            kit.trials.wait_until(lambda: server.started)
            with browser.new_page(base_url=address, viewport={"width": width, "height": 800}) as page:
                page.on("request", lambda request: asked.append(request.url))
                page.on("pageerror", lambda error: errors.append(error))
                page.goto("/")
                yield page
        finally:
            server.should_exit = True
            thread.join()
        assert not errors and all(url.startswith((address, "data:")) for url in asked)

    return visiting


def test_building_a_history_and_looking_up_a_user(visit, trained):
    model = trained("transitions")
    with visit() as page:
        titles = page.locator("#list span")
        expect(page.locator("#basis")).to_contain_text("Popular")
        page.locator("#search").press_sequentially("img src")
        expect(page.locator("#found button")).to_have_count(1)  # the first letters found more
        page.locator("#found button").click()
        expect(titles).to_have_text([pick.title for pick in model.recommend([kit.MARKUP])])
        expect(page.locator("#list small").first).to_have_text(f"Because of Film {kit.MARKUP}")
        assert (page.title(), page.locator("img").count()) == ("nextpick", 0)

        titles.first.click()
        expect(page.locator("#history li")).to_have_text([f"Film {kit.MARKUP}", "Film i0"])
        page.locator("#history button").first.click()
        expect(titles).to_have_text([pick.title for pick in model.recommend(["i0"])])

        page.fill("#user", "u5")
        page.press("#user", "Enter")
        expect(titles).to_have_text([pick.title for pick in model.recommend(user="u5")])
        expect(page.locator("#history li")).to_have_text([f"Film {i}" for i in kit.events().filter(user="u5")["item"]])
        page.fill("#user", "nobody")
        page.press("#user", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("no such user")

        page.goto("/docs")
        expect(page.get_by_text("/v1/events")).to_be_visible()


def test_on_a_phone_it_asks_for_the_key_and_fits(visit):
    with visit(key="s3cret", width=360) as page:
        page.fill("#key", "s3cret")
        page.press("#key", "Enter")
        expect(page.locator("#list li")).to_have_count(10)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
