"""Approving and denying."""

import pytest
from playwright.sync_api import expect
from shop import ask, resume, send_email

from page.reviewing import PHONE, press, rows, shows
from toolhaft import ApprovalDecision, Ask, Executor, StoreApproval, tool


def test_requests_arrive_live_and_are_decided_by_keyboard_alone(store, visit):
    page = visit()
    expect(page.locator("#list-empty")).to_contain_text("Nothing is waiting")
    expect(page.locator("#list-empty")).to_contain_text("Executor(approval=StoreApproval())")
    denied, approved = ask(store, order_id="A2"), ask(store)
    expect(page).to_have_title("(2) Toolhaft inbox")
    expect(rows(page)).to_have_count(2)
    page.keyboard.press("j")
    for text in ("This cannot be undone.", "Refund 250 EUR on order A1", "u1", "acme", "in 3 days", "In euros."):
        expect(page.locator("main")).to_contain_text(text)
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("Approved by lead")
    resume(store, approved)
    expect(page.locator(".result")).to_have_text("Refunded 250 on A1.")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("order A2")
    page.keyboard.type("dAlready handled")
    ask(store, order_id="A3")
    expect(page.locator("#list")).to_contain_text("order A3")
    page.keyboard.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("Denied by lead")
    assert store.get(denied.id).decision == ApprovalDecision.deny("Already handled", "lead")


def test_an_approval_counts_only_for_the_edit_that_its_reviewer_saw(store, visit, client_for):
    @tool(confirm=lambda args: Ask(rule="huge", approvals=2))
    def pay(amount: int) -> int:
        return amount

    executor = Executor(StoreApproval(store))
    request = executor.run_sync(pay, {"amount": 500}).request
    page, approve = visit(request), f"/api/requests/{request.id}/approve"
    press(page, "Approve")
    expect(page.locator("main")).to_contain_text("Approved so far by lead")
    edited = client_for("mia", roles="finance").post(approve, json={"arguments": {"amount": 900}}).json()
    assert edited["votes"] == [{"reviewer": "mia", "roles": ["finance"]}]
    assert [client_for("max").post(approve, json=body).status_code for body in ({}, {"seen": "stale"})] == [409, 409]
    expect(page.get_by_role("alert")).to_contain_text("The arguments changed")
    expect(page.locator(".sheet")).to_contain_text("900")
    press(page, "Approve")
    expect(page.locator("main")).to_contain_text("Approved with changes by lead")
    assert executor.resume_sync([pay], request.id).value == 900


@pytest.mark.parametrize("hears_first", [True, False])
def test_the_slower_of_two_reviewers_is_told(store, visit, link, hears_first):
    request = ask(store)
    page = visit(request)
    shows(page, "Arguments")
    if not hears_first:
        link.break_("/api/requests$")
    store.decide(request.id, ApprovalDecision.deny("No.", "night-shift"))
    if not hears_first:
        expect(page.locator("#connection")).to_contain_text("Reconnecting")
        press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("night-shift denied this")
    expect(page.locator("#approve")).to_have_count(0)
    link.mend()
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_dark_phone_shows_large_arguments_whole_before_the_approve_button(store, visit):
    request = ask(store, send_email, body="x" * 5000 + "a\u200b" * 2000, extra=[*range(5000), "the end"])
    page = visit(viewport={"width": 360, "height": 700}, color_scheme="dark", has_touch=True)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 27)")
    page.locator("#list a").tap()
    expect(page.locator("main")).to_contain_text('4999,"the end"]')
    expect(page.locator("main")).to_contain_text("a⟦U+200B⟧")
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator("#approve")).not_to_be_in_viewport()
    assert page.locator("main").evaluate("main => main.scrollWidth") == 360
    page.locator("#approve").tap()
    page.get_by_role("button", name="Next waiting").tap()
    expect(page.locator("#list-empty")).to_be_visible()
    assert store.get(request.id).status == "approved"


def test_a_refusal_is_in_view_beside_the_button_of_a_long_request(store, visit, link):
    page = visit(ask(store, send_email, body="line\n" * 300), **PHONE)
    link.break_("approve")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("The inbox answered with error 502.")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    link.mend()
    press(page, "Approve")
    shows(page, "Approved by lead")
    expect(page.get_by_role("alert")).to_have_count(0)
