import pytest

import shapeinfer
from benchmarks import chromium
from shapeinfer.report.page import page_html


class Page:
    """What a reader does with a page, by CSS selectors."""

    def __init__(self, browser, folder):
        self.browser = browser
        self.path = folder / "page.html"

    def open(self, model, **options):
        self.load(page_html(shapeinfer.infer_shapes(model, **options).solution))

    def load(self, text):
        self.path.write_text(text, "utf-8")
        self.browser.get(self.path.as_uri())

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.browser.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def boxes(self, state=""):
        return self.each(f".box{state}", "e.getAttribute('aria-label')")

    def labels(self, state=""):
        return self.texts(f".label{state} text")

    def click(self, selector):
        """Also where it is scrolled or panned out of sight."""
        event = "new MouseEvent('click', {bubbles: true})"
        self.browser.execute_script(f"arguments[0].dispatchEvent({event})", self.one(selector))

    def type(self, **sizes):
        for name, size in sizes.items():
            field = self.one(f"input[name={name}]")
            field.clear()
            field.send_keys(str(size))

    def press(self, *keys):
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)

    def section(self, title):
        return self.one(f"section[aria-label='{title}']").text


@pytest.fixture(scope="package")
def browser():
    pytest.importorskip("selenium")
    if (browser := chromium.start()) is None:
        pytest.skip("there is no Chromium with chromedriver")
    with browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    """A script's error, or a load that the page's policy refused, fails the test."""
    yield Page(browser, tmp_path)
    browser.switch_to.default_content()
    assert [entry["message"] for entry in browser.get_log("browser")] == []
