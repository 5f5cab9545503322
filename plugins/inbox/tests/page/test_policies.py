"""Why a call is asked, votes, grants, runs and unknown outcomes."""

from playwright.sync_api import expect
from shop import resume

from page.reviewing import Agent, ask_and_die, credit, delete_order, press, read_ticket, rows, shows


def test_a_request_shows_its_rules_provenance_budget_and_run(store, visit):
    agent = Agent(store, prompt="Look at ticket 7, and <b>refund</b> order A1.")
    agent.call(credit, order_id="A0", amount=40, account="A1")
    agent.call(read_ticket, ticket=7)
    agent.call(delete_order, order_id="A1")
    page = visit(agent.call(credit, order_id="A1", amount=250, account="GB-7731").request)
    reasons = page.locator(".reasons li")
    expect(reasons).to_contain_text(
        ["Credits over 100 EUR need a look.", "first appeared in the result of read_ticket"]
    )
    expect(page.locator(".doubt")).to_have_text("Not from the user: seen in the result of read_ticket")
    shows(page, "4960 of 5000 left in 1d, for each tenant. This call takes 250.", "and <b>refund</b> order A1.")
    calls = page.locator(".calls summary")
    expect(calls).to_contain_text(["Ran unasked", "read_ticket", "Blocked, rule no-deletes", "This request"])
    calls.nth(1).click()
    expect(page.get_by_text("The kettle came broken.")).to_be_visible()
    page.get_by_role("link", name="See the whole run").click()
    shows(page, "4 calls")
    expect(rows(page)).to_contain_text(["1 blocked"])
    calls.last.click()
    page.get_by_role("link", name="Open its request").click()
    expect(page.locator("#approve")).to_be_visible()


def test_runs_are_listed_and_filtered(store, visit):
    page = visit("?view=runs")
    expect(page.locator("#list-empty")).to_contain_text("RunHistory")
    Agent(store, prompt="Read it.").call(read_ticket, ticket=7)
    Agent(store, prompt="Delete it.", tenant="globex", user="u2").call(delete_order, order_id="A1")
    page.reload()
    expect(rows(page)).to_contain_text(["Delete it.", "Read it."])
    page.get_by_label("Outcome").select_option(label="Blocked")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    page.locator(".calls summary").click()
    expect(page.locator(".result")).to_contain_text("Agents do not delete.")


def test_votes_are_shown_and_next_waiting_passes_over_ones_own(store, visit, client_for):
    agent = Agent(store)
    older, newer = (agent.call(credit, order_id=order, amount=2000).request for order in ("A1", "A2"))
    outsider = visit(newer)
    shows(outsider, "2 approvals with the role finance. Yours does not count toward that.")
    press(outsider, "Approve")
    shows(outsider, "Approved so far by lead. It needs 2 more approvals.")
    page = visit(newer, roles="finance")
    for _ in range(2):
        press(page, "Approve")
        shows(page, "Approved so far by lead (finance). It needs 1 more approval.")
        press(page, "Next waiting")
    shows(page, "Choose a request")
    expect(rows(page)).to_contain_text(["1 of 2", "1 of 2"])
    client_for("mia", roles="finance").post(f"/api/requests/{older.id}/approve")
    page.goto(f"{page.url}#{older.id}")
    shows(page, "Approvals came from lead (finance), mia (finance).")


def test_remembering_shows_the_exact_bounds_and_the_grant_can_be_revoked(store, visit):
    agent = Agent(store)
    request = agent.call(credit, order_id="A1", amount=250).request
    page = visit(request)
    press(page, "Approve and remember…")
    shows(page, "calls of credit by u1 at acme, in the conversation chat-1", "For 8 hours from the approval")
    bounds = ["order_idis anything", "amountis at most 250", "accountis exactly AC-1"]
    expect(page.locator(".work .values > div")).to_have_text(bounds)
    press(page, "Cancel")
    press(page, "Edit")
    page.get_by_label("amount").fill("200")
    press(page, "Review changes")
    press(page, "Approve and remember…")
    shows(page, "is at most 200")
    press(page, "Approve and remember")
    shows(page, "Approved with changes and remembered by lead")
    assert agent.resume(request).value == "Credited 200."
    assert agent.call(credit, order_id="A2", amount=150).ok
    press(page, "Grants")
    expect(rows(page)).to_contain_text(["1 use"])
    rows(page).click()
    shows(page, "is at most 200")
    press(page, "Revoke")
    shows(page, "This grant has ended")
    expect(page.locator("#list-empty")).to_contain_text("No grants are in force.")
    assert agent.call(credit, order_id="A3", amount=150).request.status == "pending"


def test_an_unknown_outcome_is_flagged_and_settled_with_who_and_why(store, visit):
    request = ask_and_die(store)
    page = visit()
    press(page, "1 needs a person")
    expect(rows(page)).to_contain_text(["Needs a person"])
    rows(page).click()
    press(page, "Settle")
    press(page, "Record the outcome")
    expect(page.get_by_role("alert")).to_have_text("Choose what became of the call.")
    page.get_by_label("It did not run").check()
    page.get_by_label("How you know").fill("The bank has no such refund.")
    press(page, "Record the outcome")
    shows(page, "Settled as not run by lead", "The bank has no such refund.")
    expect(page.locator("#unknown")).to_be_hidden()
    assert resume(store, request).value == "Refunded 250 on A1."
