"""The report in a real browser."""

import shutil
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def test_the_layer_control_works_with_no_error_and_no_request(trainer: Callable[[str], str]) -> None:
    trainer("--set data.builtin=spirals --set model.widths=[8,16] --set evaluation.repeats=1 --out run")
    address = Path("run/report.html").resolve().as_uri()
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium"
    complaints, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.locator(".verdict").inner_text().startswith("A network is better")

        page.locator("#layers").focus()
        for layers in (3, 2, 1, 0):
            shown = {cuts.get_attribute("data-layer") for cuts in page.locator("[data-layer]:visible").all()}
            assert shown == {str(layer + 1) for layer in range(layers)}
            assert page.locator("#shown").inner_text() == str(layers)
            page.keyboard.press("ArrowLeft")

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (complaints, requests) == ([], [address])
