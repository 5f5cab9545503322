"""Whatever the timing, an action reaches only the request on screen, and as the reviewer named there."""

from playwright.sync_api import expect
from shop import ask

from page.reviewing import PHONE, at_both_paces, middle, press, rows, shows, sign_in, statuses, stop_time
from toolhaft import ApprovalDecision, Ask, Executor, StoreApproval, tool
from toolhaft.inbox import Reviewers

pytestmark = at_both_paces


def test_next_waiting_is_the_next_match_of_the_search(store, visit):
    last, middle_one, first = (ask(store, tenant="globex", order_id=order) for order in ("G1", "G2", "G3"))
    others = ask(store, tenant="acme")
    page = visit()
    page.get_by_label("Search").fill("globex")
    expect(rows(page)).to_have_count(3)
    rows(page).nth(1).click()
    for order in ("G2", "G1", "G3"):
        shows(page, f"order {order}")
        page.keyboard.type("a\n")
        expect(page.get_by_role("button", name="Next waiting")).to_be_focused()
        page.keyboard.press("Enter")
    shows(page, "Choose a request")
    assert statuses(store, first, middle_one, last, others) == ["approved"] * 3 + ["pending"]


def test_quick_keys_never_approve_the_request_that_is_being_left(store, visit, link):
    reached, left = ask(store, order_id="A2"), ask(store)
    page = visit(left, clock=True)
    shows(page, "order A1")
    # In one task, before any event that the first key may have queued.
    page.evaluate("""() => {
      const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
      [..."ja"].forEach(press);
      document.activeElement.click();
    }""")
    shows(page, "order A2")
    link.withhold(f"GET /api/requests/{left.id}$")
    page.keyboard.type("aka\n")
    link.mend()
    shows(page, "order A1")
    stop_time(page)
    page.keyboard.type("aka\n")  # there is nothing above it
    expect(page.locator("#announcer")).to_have_text("There are no more.")
    expect(page.locator(".progress")).to_be_empty()
    assert statuses(store, left, reached) == ["pending", "pending"]


def test_a_second_tap_on_a_row_does_not_press_what_it_opened(store, visit):
    requests = [ask(store, order_id=f"A{number}") for number in range(8)]
    page = visit(requests[0], clock=True, **PHONE | {"viewport": {"width": 390, "height": 1000}})
    spot = middle(page.locator("#approve"))
    page.get_by_role("link", name="All requests").tap()
    expect(rows(page)).to_have_count(8)
    stop_time(page)
    page.touchscreen.tap(*spot)
    assert middle(page.locator("#approve")) == spot
    page.clock.run_for(500)
    page.touchscreen.tap(*spot)
    page.clock.run_for(500)
    expect(page.locator(".progress")).to_be_empty()
    assert set(statuses(store, *requests)) == {"pending"}
    page.locator("#approve").tap()
    shows(page, "Approved by lead")


def test_rows_stay_under_the_pointer_while_requests_come_and_go(store, visit):
    _, _, leaving = (ask(store, order_id=order) for order in ("A1", "A2", "A3"))
    page = visit()
    spot = middle(rows(page).filter(has_text="order A2"))
    page.mouse.move(*spot)
    ask(store, order_id="A4")
    ask(store, order_id="A5")
    store.decide(leaving.id, ApprovalDecision.deny())
    expect(page.locator("#list .left")).to_contain_text("order A3")
    expect(page.get_by_role("button", name="Show 2 new")).to_be_visible()
    page.mouse.click(*spot)
    shows(page, "order A2")
    page.locator("main").hover()
    expect(rows(page)).to_contain_text(["order A5", "order A4", "order A2", "order A1"])


def test_rows_stay_put_on_a_phone_until_the_new_ones_are_asked_for(store, visit):
    ask(store)
    page = visit(**PHONE)
    spot = middle(rows(page))
    ask(store, order_id="A2")
    expect(rows(page)).to_have_count(2)
    assert middle(rows(page).filter(has_text="order A1")) == spot
    page.get_by_role("button", name="Show 1 new").tap()
    expect(rows(page)).to_contain_text(["order A2", "order A1"])


def test_each_tab_acts_as_the_person_it_names(store, open_tab):
    requests = {"ann": ask(store), "bob": ask(store)}
    tabs = {"ann": open_tab(f"#{requests['ann'].id}")}
    tabs["bob"] = open_tab(f"#{requests['bob'].id}", beside=tabs["ann"])
    for name, tab in tabs.items():
        sign_in(tab, Reviewers(store).add(name))
    tabs["ann"].reload()
    for name, tab in tabs.items():
        expect(tab.locator("#reviewer")).to_have_text(name)
        press(tab, "Approve")
        shows(tab, f"Approved by {name}")
    press(tabs["bob"], "Sign out")
    expect(tabs["bob"].get_by_label("Reviewer token")).to_be_visible()
    press(tabs["ann"], "History")
    expect(rows(tabs["ann"])).to_have_count(2)


def test_a_slow_approval_shows_progress_and_says_why_deny_does_nothing(store, visit, link):
    request = ask(store)
    page = visit(request)
    link.hold("approve")
    press(page, "Approve")
    expect(page.locator(".progress")).to_have_text("Approving…")
    expect(page.locator("#deny")).to_be_disabled()
    page.mouse.click(*middle(page.locator("#deny")))
    expect(page.locator(".progress")).to_contain_text("cannot be stopped or changed")
    link.mend()
    shows(page, "Approved by lead")


def test_a_late_failure_names_its_own_request_and_holds_up_no_other(store, visit, link):
    other, request = ask(store, order_id="A2"), ask(store)
    page = visit(f"?tenant=acme#{request.id}")
    expect(rows(page)).to_have_count(2)
    link.hold(f"{request.id}/approve")
    press(page, "Approve")
    page.keyboard.press("j")
    shows(page, "order A2")
    press(page, "Approve")
    shows(page, "Approved by lead")
    store.decide(request.id, ApprovalDecision.deny("No.", "night-shift"))
    link.mend()
    notice = page.locator("#notices").get_by_role("alert")
    expect(notice).to_contain_text("order A1 for u1: Your approval was not recorded")
    expect(page.locator("main").get_by_role("alert")).to_have_count(0)
    notice.get_by_role("link").click()
    shows(page, "Denied by night-shift")
    expect(page.get_by_label("Tenant")).to_have_value("acme")
    assert statuses(store, request, other) == ["denied", "approved"]


def test_an_approval_whose_reply_is_lost_is_found_to_have_counted(store, visit, link):
    page = visit(ask(store))
    shows(page, "order A1")
    link.lose("/api/requests")
    press(page, "Approve")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("may not have been recorded")
    link.mend()
    shows(page, "Approved by lead")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_frozen_server_is_not_live_and_a_decision_does_not_wait_for_ever(store, visit, link):
    page = visit(ask(store), clock=True)
    shows(page, "order A1")
    link.withhold("/api/events")
    link.hold("/api/")
    assert link.stalled.wait(30)
    press(page, "Approve")
    page.clock.run_for(9000)
    assert page.locator("#connection").inner_text() == "Reconnecting…"
    expect(page.locator("#outage")).to_contain_text("may be out of date")
    page.clock.fast_forward(30_000)
    expect(page.get_by_role("alert")).to_contain_text("may not have been recorded. The inbox did not answer in time.")
    link.mend()
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_press_that_was_on_its_way_does_not_approve_arguments_that_just_changed(store, visit, client_for):
    @tool(confirm=lambda args: Ask(approvals=2))
    def pay(amount: int) -> int:
        return amount

    request = Executor(StoreApproval(store)).run_sync(pay, {"amount": 5}).request
    page = visit(request, clock=True)
    shows(page, "Arguments")
    page.keyboard.press("a")
    stop_time(page)
    client_for("mia").post(f"/api/requests/{request.id}/approve", json={"arguments": {"amount": 900}})
    expect(page.get_by_role("alert")).to_contain_text("The arguments changed")
    page.keyboard.type("\na\n")
    page.mouse.click(*middle(page.locator("#approve")))
    expect(page.locator(".progress")).to_be_empty()
    assert [vote.reviewer for vote in store.get(request.id).votes] == ["mia"]
