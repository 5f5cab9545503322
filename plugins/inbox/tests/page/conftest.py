import pytest
from playwright.sync_api import expect, sync_playwright

from page.browsers import launch_chromium
from page.link import Link
from page.reviewing import sign_in
from toolhaft.inbox import Reviewers, create_app

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it ends before tests that need one of their own."""
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        yield browser


@pytest.fixture
def pace(request):
    """A test may ask for "slow": the browser's CPU is slowed, and every reply is delayed."""
    return getattr(request, "param", "normal")


@pytest.fixture
def link(store, pace):
    link = Link(create_app(store, unknown_after=0))
    link.delay = 0.25 if pace == "slow" else 0
    return link


@pytest.fixture
def inbox(serve, link):
    return serve(link)


@pytest.fixture
def open_tab(browser, pace, inbox):
    """Opens a tab, alone or `beside` another. Afterwards, checks that no script failed or broke the content policy."""
    contexts, faults = [], []

    def open_tab(address="", *, url=inbox, beside=None, clock=False, **options):
        if not beside:
            contexts.append(browser.new_context(**options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
        if clock:
            page.clock.install()
        page.goto(f"{url}/{address}")
        if pace == "slow":
            page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visit(open_tab, store):
    """Signs in as "lead", at a request or at an address."""

    def visit(where="", *, roles=(), **options):
        page = open_tab(where if isinstance(where, str) else f"#{where.id}", **options)
        sign_in(page, f" {Reviewers(store).add('lead', roles=roles)} ")
        return page

    return visit
