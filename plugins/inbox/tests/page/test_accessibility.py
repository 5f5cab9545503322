"""axe-core on every screen, in light and dark, on a desktop and on a phone."""

import pytest
from playwright.sync_api import expect
from shop import ask, resume, send_email

from page.reviewing import (
    PHONE,
    Agent,
    ask_and_die,
    ask_to_schedule,
    credit,
    delete_order,
    read_ticket,
    rows,
    shows,
    sign_in,
)
from toolhaft import ApprovalDecision
from toolhaft.inbox import Reviewers
from toolhaft.testing.npm import npm_install

AUDIT = """async () => {
  const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id}: ${target}`));
  const boxes = [document.documentElement, ...document.querySelectorAll("header, main, #rows")];
  const tooWide = boxes.filter((box) => box.scrollWidth > box.clientWidth);
  return [...found, ...tooWide.map((box) => `too wide: ${box.tagName}`)];
}"""


@pytest.fixture(scope="module")
def axe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("axe")
    npm_install(folder, "axe-core@4.14.1")
    return (folder / "node_modules/axe-core/axe.min.js").read_text(encoding="utf-8")


def screens(page, store, link):
    """Brings up each screen in turn, and gives its name."""

    def push(name):
        page.get_by_role("button", name=name, exact=True).press("Enter")

    def go(address, words):
        page.evaluate(
            "address => { history.pushState(null, '', address); dispatchEvent(new Event('popstate')) }", address
        )
        expect(page.locator("#inbox")).to_contain_text(words)

    page.get_by_label("Reviewer token").fill("wrong")
    push("Sign in")
    expect(page.get_by_role("alert")).to_be_visible()
    yield "sign-in"
    sign_in(page, Reviewers(store).add("lead", roles="finance"))
    yield "empty"

    agent = Agent(store)
    agent.call(read_ticket, ticket=7)
    agent.call(delete_order, order_id="A1")
    small = agent.call(credit, order_id="A1", amount=250).request
    huge = agent.call(credit, order_id="A1", amount=2000, account="GB-7731").request
    store.decide(huge.id, ApprovalDecision.approve(reviewer="mia", roles=["finance"]))
    email = ask(store, send_email, body="Dear Ann,\nyour parcel left on Monday.\u200b", extra={"a": [1, None]})
    payment, dead, failed = ask_to_schedule(store), ask_and_die(store), ask(store, order_id="gone")
    expect(page.locator(f"#row-{failed.id}")).to_be_visible()
    resume(store, store.decide(failed.id, ApprovalDecision.approve()))
    # On a touch screen the decided row stays, dimmed, so that no other moves under a finger.
    expect(page.locator("#list a:not(.left)")).to_have_count(4)
    yield "waiting"
    page.keyboard.press("?")
    yield "keys"
    push("Close")

    go(f"./#{huge.id}", "What led up to it")
    for summary in page.locator("summary").all():
        summary.press("Enter")
    yield "why"
    push("Deny")
    yield "deny"
    go(f"./#{payment.id}", "Schedule a payment")
    push("Edit")
    page.get_by_label("amount").fill("x")
    push("Review changes")
    yield "form"
    page.keyboard.press("Escape")
    yield "discard"
    push("Discard")
    go(f"./#{email.id}", "Send an email")
    push("Edit")
    page.get_by_label("body").fill("Dear Ann,\nyour parcel left on Friday.")
    push("Review changes")
    shows(page, "Your changes")
    yield "changes"
    go(f"./#{small.id}", "Pay money back")
    push("Approve and remember…")
    yield "remember"
    push("Approve and remember")
    shows(page, "remembered by lead")

    go("?view=history", "Failed")
    yield "history"
    go(f"?view=history#{failed.id}", "no longer exists")
    yield "failure"
    go(f"?view=history#{dead.id}", "nobody knows")
    yield "unknown"
    push("Settle")
    yield "settle"
    go("?view=grants", "Given by")
    yield "grants"
    go(f"?view=grants#{small.id}", "Bounds")
    yield "grant"
    go("?view=runs", "1 blocked")
    yield "runs"
    rows(page).press("Enter")
    shows(page, "4 calls")
    yield "run"

    go(f"./#{email.id}", "Your changes")
    link.hold("approve")
    link.break_("/api/")
    push("Approve with changes")
    yield "sending"
    go("./#req_absent", "error 502")
    link.hold(None)
    expect(page.locator("#notices .notice:visible")).to_have_count(2)
    yield "outage"


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_axe_finds_nothing_and_nothing_is_too_wide(store, link, open_tab, axe, device):
    page, faults = open_tab(**device), {}
    page.evaluate(axe)
    for screen in screens(page, store, link):
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            if found := page.evaluate(AUDIT):
                faults[screen, scheme] = found
    assert faults == {}
