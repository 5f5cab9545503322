"""Filters, order, counts, and the keyboard's place in a long list."""

from playwright.sync_api import expect
from shop import ask, resume, send_email

from page.reviewing import press, rows, shows, statuses
from toolhaft import ApprovalDecision


def test_history_is_paged_searched_and_shows_outcomes(store, visit):
    failed = ask(store, order_id="gone")
    resume(store, store.decide(failed.id, ApprovalDecision.approve()))
    for number in range(51):
        store.decide(ask(store, order_id=f"B{number}").id, ApprovalDecision.deny())
    page = visit()
    press(page, "History")
    rows = page.locator("#list a")
    expect(rows).to_have_count(50)
    expect(page.locator("#total")).to_have_text("52 requests")
    press(page, "Show older")
    expect(rows).to_have_count(52)
    page.get_by_label("Search").fill("GONE")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Failed")
    rows.click()
    expect(page.locator(".result")).to_have_text("That order no longer exists.")
    page.get_by_label("Status").select_option(label="Denied")
    expect(page.locator("#list-empty")).to_have_text("No requests match.")


def test_filters_combine_with_text_and_survive_a_reload(store, visit):
    for tenant, order in (("acme", "A1"), ("globex", "K1"), ("globex", "K2"), ("globex", "K3"), ("globex", "B1")):
        request = ask(store, tenant=tenant, order_id=order)
        store.decide(request.id, ApprovalDecision.approve() if order == "K3" else ApprovalDecision.deny())
    store.decide(ask(store, send_email, tenant="globex", body="order K1").id, ApprovalDecision.deny())
    page = visit("?view=history")
    page.get_by_label("Search").fill("order_id")
    expect(page.locator("#list-empty")).to_have_text("No requests match.")
    page.get_by_label("Search").fill("K")
    page.get_by_label("Tenant").select_option("globex")
    page.get_by_label("Tool").select_option("refund")
    page.get_by_label("Outcome").select_option(label="Denied")
    page.get_by_label("Sort").select_option(label="Oldest first")
    expect(rows(page)).to_contain_text(["order K1", "order K2"])
    expect(rows(page)).to_have_count(2)
    rows(page).last.click()
    page.reload()
    shows(page, "order K2")
    expect(rows(page)).to_contain_text(["order K1", "order K2"])
    expect(page.locator("#total")).to_have_text("2 requests")
    values = [page.get_by_label(name).input_value() for name in ("Search", "Tenant", "Tool", "Outcome", "Sort")]
    assert values == ["K", "globex", "refund", "denied", "oldest"]
    page.go_back()
    shows(page, "Choose a request")


def test_history_is_ordered_by_decision(store, visit):
    first, second, third = (ask(store, order_id=order) for order in ("A1", "A2", "A3"))
    for request in (second, third, first):
        store.decide(request.id, ApprovalDecision.deny())
    expect(rows(visit("?view=history"))).to_contain_text(["order A1", "order A3", "order A2"])


def test_the_keyboard_keeps_its_place_and_passes_the_first_page(store, visit, link):
    requests = [ask(store, order_id=f"N{number}x") for number in range(1, 55)]
    page = visit(f"?order=oldest#{requests[47].id}")
    expect(page.locator("#count")).to_have_text("54")
    expect(rows(page)).to_have_count(50)
    shows(page, "N48x")
    page.keyboard.type("jj")
    shows(page, "N50x")
    link.withhold("/api/requests$")
    page.keyboard.type("ja\n")
    link.mend()
    shows(page, "N51x")
    page.keyboard.type("a\n")
    expect(page.locator(f"#row-{requests[50].id}")).to_have_count(0)
    page.keyboard.press("j")
    shows(page, "N52x")
    expect(page.locator(f"#row-{requests[51].id}")).to_be_in_viewport()
    page.keyboard.press("k")
    shows(page, "N50x")
    assert statuses(store, *requests[49:52]) == ["pending", "approved", "pending"]


def test_a_list_that_cannot_be_read_says_so_and_offers_no_rows_of_another_filter(store, visit, link):
    ask(store)
    page = visit()
    expect(rows(page)).to_have_count(1)
    link.break_("/api/requests$")
    page.get_by_label("Search").fill("A1")
    expect(page.get_by_role("alert")).to_have_text("The inbox answered with error 502.")
    expect(rows(page)).to_have_count(0)
    link.mend()
    expect(rows(page)).to_have_count(1)
