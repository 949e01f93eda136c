"""The reports in a real browser."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Page, sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
IRIS = Path(__file__).parents[2] / "src/dataset/iris.csv"
# The words of each figure that reach past its edge, where a browser cuts them off.
CUT_OFF_WORDS = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
    return inner.width > 0 && (inner.left < outer.left - 2 || inner.right > outer.right + 2);
}).map(text => text.textContent)"""


@pytest.fixture
def page() -> Iterator[Page]:
    """A page that must meet no error, and ask for nothing but the file that it opens."""
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium"
    complaints: list[object] = []
    requests: list[str] = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert (complaints, requests) == ([], [page.url])


def assert_fits_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(CUT_OFF_WORDS) == []


def test_the_layer_control_and_the_contents_work(trainer: Callable[[str], str], page: Page) -> None:
    trainer("--set data.builtin=spirals --set model.widths=[8,16] --set evaluation.repeats=1 --out run")
    page.goto(Path("run/report.html").resolve().as_uri())
    assert page.locator(".verdict").inner_text().startswith("A network is better")

    page.get_by_role("link", name="The exact geometry").click()
    assert page.evaluate("document.getElementById('geometry').getBoundingClientRect().top") == pytest.approx(0, abs=1)
    page.locator("#layers").focus()
    for layers in (3, 2, 1, 0):
        shown = {cuts.get_attribute("data-layer") for cuts in page.locator("[data-layer]:visible").all()}
        assert shown == {str(layer + 1) for layer in range(layers)}
        assert page.locator("#shown").inner_text() == str(layers)
        page.keyboard.press("ArrowLeft")
    assert_fits_a_phone(page)


def test_a_validation_fits_a_phone(trainer: Callable[[str], str], page: Page) -> None:
    shutil.copy(IRIS, "iris.csv")
    trainer("--data iris.csv --target petal_width --set model.hidden=[[4]] --set evaluation.repeats=1 --out run")
    trainer("evaluate run/model.safetensors iris.csv --by species --report validation.html")
    page.goto(Path("validation.html").resolve().as_uri())
    assert "training table" in page.locator(".warning").inner_text()
    assert "setosa" in page.locator("#subgroups table").inner_text()
    assert_fits_a_phone(page)
