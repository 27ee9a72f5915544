"""Chromium against a real server. `make test-browser` runs these."""

import os
import re
import shutil
import signal

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import rollbook

from support import Shell, are_gone, wait_for

SLOW = """
import time

def slow(rng) -> bool:
    time.sleep(0.005)
    return rng.random() < 0.3
"""
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    with Shell(tmp_path_factory.mktemp("served")) as shell:
        yield shell


@pytest.fixture(scope="module")
def address(terminal):
    server = terminal.start("serve --port 0")
    lab = rollbook.Lab(terminal.folder / "rollbook.sqlite")
    for name, seed in (("monday", 1), ("tuesday-" + "x" * 80, 2)):
        lab.run("craps", name=name, seed=seed, rounds=500, jobs=1, compile=False)
    printed = server.stdout.readline().strip()
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", printed)
    yield printed
    workers = psutil.Process(server.pid).children()
    os.killpg(server.pid, signal.SIGINT)
    terminal.finish(server)
    wait_for(lambda: are_gone(workers))


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "Install chromium, or give its path as $CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, address):
    """No test may cause a script error, break the page's policy or reach another host."""
    faults, fetched = [], []
    with browser.new_context(base_url=address) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: fetched.append(request.url))
        yield page
    assert not faults
    assert all(url.startswith((address, "data:", "file:")) for url in fetched)


def test_a_live_run_appears_updates_by_itself_and_shows_how_to_resume(page, terminal):
    terminal.write("slow.py", SLOW)
    page.goto("/")
    run = terminal.start("run slow.py:slow --name live --rounds 1e6 --jobs 1 --chunk-size 20")
    page.get_by_role("link", name="live", exact=True).click()
    expect(page.locator("#pace")).to_contain_text(re.compile("rounds/s · .* left"))
    expect(page.locator("#finding")).to_contain_text("This result is partial")
    picture, table = page.locator("figure img"), page.locator("#result table")
    drawn, listed = picture.get_attribute("src"), table.text_content()
    page.get_by_role("region", name="estimates").focus()
    expect(picture).not_to_have_attribute("src", drawn)
    expect(table).not_to_have_text(listed)
    expect(page.get_by_role("region", name="estimates")).to_be_focused()
    run.send_signal(signal.SIGINT)
    terminal.finish(run, code=130)
    expect(page.locator("#state")).to_contain_text("rollbook resume live")


def test_the_keyboard_alone_finds_a_run_and_asks_a_question_of_it(page):
    def tab_to(locator):
        for _ in range(60):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    def enter():
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page.goto("/")
    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type("mond")
    enter()
    expect(page.locator("tbody tr")).to_have_count(1)
    for name in ("monday", "estimates"):
        tab_to(page.get_by_role("link", name=name, exact=True))
        enter()
    tab_to(page.get_by_label("Condition"))
    page.keyboard.type("pont = 4")
    enter()
    expect(page.get_by_label("Condition")).to_be_focused()
    expect(page.get_by_label("Condition")).to_have_accessible_description(re.compile("pont"))
    page.keyboard.press("Control+A")
    page.keyboard.type("point = 4")
    enter()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").press("Enter")
    assert re.search(r"^point,\d+,4", download.value.path().read_text(), re.MULTILINE)


def test_clicks_lead_to_the_longest_rounds_replay_and_to_a_comparison(page):
    page.goto("/runs/1/rounds")
    page.get_by_role("link", name="largest rolls").click()
    page.wait_for_url(re.compile("start="))
    page.locator("tbody a").first.click()
    expect(page.get_by_role("region", name="Steps")).to_contain_text("Outcome:")
    page.goto("/")
    for name in ("monday", "tuesday"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare the two").click()
    expect(page.get_by_role("region", name="Differences")).to_contain_text("ci_low")


def test_a_condition_that_would_fill_the_memory_is_cut_off_and_the_server_lives(page):
    page.goto("/runs/1/rounds")
    page.get_by_label("Condition").fill("len(repeat('x', 1500000000 + rolls)) = 1")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_label("Condition")).to_have_accessible_description(re.compile("cut off"))
    assert page.goto("/runs/1/rounds").ok


def test_no_page_nor_the_report_is_wider_than_a_phone(page, terminal):
    report = terminal.folder / "report.html"
    rollbook.Lab(terminal.folder / "rollbook.sqlite")[2].report(report)
    page.set_viewport_size(PHONE)
    views = ("", "/tables/performance", "/tables/estimates", "/plots/lengths", "/rounds", "/code")
    for view in ("/", "/compare?run=1&run=2", report.as_uri(), *(f"/runs/2{v}" for v in views)):
        page.goto(view)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
        ends = page.locator("td").evaluate_all(
            "all => all.map(td => td.getBoundingClientRect().right)"
        )
        assert max(ends, default=0) <= PHONE["width"], view
