import pytest
from playwright.sync_api import expect
from shop import ask, resume, send_email
from starlette.applications import Starlette
from starlette.routing import Mount

from toolhaft import ApprovalDecision, Ask, Executor, StoreApproval, ToolSpec, tool
from toolhaft.inbox import Reviewers, create_app


@pytest.fixture
def visit(browser, store, inbox):
    """Signs in. Afterwards, checks that no script failed, broke the content policy or reached for another host."""
    pages, faults = [], []

    def visit(request=None, url=inbox, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.goto(f"{url}/#{request.id if request else ''}")
        page.get_by_label("Reviewer token").fill(f" {Reviewers(store).add('lead')} ")
        page.keyboard.press("Enter")
        expect(page.locator("#connection")).to_have_text("Live")
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_requests_arrive_live_and_are_decided_by_keyboard_alone(store, visit):
    page = visit()
    expect(page.locator("#list-empty")).to_contain_text("Nothing is waiting")
    denied, approved = ask(store, order_id="A2"), ask(store)
    expect(page).to_have_title("(2) Toolhaft inbox")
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


def test_an_edit_shows_its_errors_and_then_its_changes(store, visit):
    request = ask(store, lines=[{"sku": "K", "quantity": 1}, {"sku": "M", "quantity": 4}], note="Sorry")
    page = visit(request)
    press(page, "Edit")
    press(page, "Review changes")
    expect(page.get_by_role("alert")).to_contain_text("Nothing has changed")
    amount, quantity = page.get_by_label("amount"), page.get_by_label("quantity")
    for typed, problem in (("1,250", "expected a number"), ("5000", "expected at most 1000")):
        amount.fill(typed)
        press(page, "Review changes")
        expect(page.locator(".problem:visible")).to_contain_text(problem)
        expect(amount).to_be_focused()
    amount.fill(".5")
    page.get_by_label("method").select_option("voucher")
    page.get_by_label("No value").check()
    page.get_by_role("button", name="Remove").first.click()
    press(page, "Add an item")
    page.keyboard.type("N")
    quantity.last.fill("0")
    press(page, "Review changes")
    expect(quantity.last).to_have_attribute("aria-invalid", "true")
    quantity.last.fill("2")
    press(page, "Review changes")
    press(page, "Back to the form")
    page.get_by_role("button", name="Review changes").dblclick(delay=100)
    expect(page.locator(".changes tbody tr").first.locator("th, td")).to_have_text(["amount", "250.0", "0.5"])
    assert store.get(request.id).status == "pending"
    press(page, "Approve with changes")
    expect(page.locator("main")).to_contain_text("Approved with changes by lead")
    lines = [{"sku": "M", "quantity": 4}, {"sku": "N", "quantity": 2}]
    edit = {"order_id": "A1", "amount": 0.5, "method": "voucher", "lines": lines, "note": None}
    assert store.get(request.id).decision.edited_args == edit


def test_what_a_model_wrote_stays_text_is_all_visible_and_survives_an_edit(store, visit):
    body = "<img src=x onerror=alert(1)>\r\nfile\u202efdp.exe\u200b\u200b\U000e0041\u3164 "
    extra = {"__proto__": {"constructor": "1"}, "<b>\u2066": [1.0, ""]}
    request = ask(store, send_email, body=body, ticket=2**63 - 1, extra=extra, user="<i>u\u202e")
    page = visit(request)
    marks = ["U+202E", "U+000D", "U+202E", "U+200B×2 U+E0041 U+3164", "space", "U+2066"]
    expect(page.locator("main mark")).to_have_text(marks)
    expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(page.locator("main")).to_contain_text(str(2**63 - 1))
    assert page.locator("main img, b, i").count() == 0 and not {"\u202e", "\u200b"} & set(page.inner_text("body"))
    press(page, "Edit")
    page.get_by_label("to", exact=True).fill("b@example.com")
    for name in ("Edit as JSON", "Use the form", "Review changes", "Approve with changes"):
        press(page, name)
    expect(page.locator(".title")).to_contain_text("Approved")
    assert repr(store.get(request.id).decision.edited_args) == repr(request.arguments | {"to": "b@example.com"})


def test_a_form_is_made_from_a_schema_that_refers_to_itself(store, visit):
    properties = {
        "urgent": {"type": "boolean"},
        "size": {"type": ["integer", "string"]},
        "parent": {"$ref": "#/$defs/part"},
    }
    part = {"type": "object", "properties": properties, "required": ["urgent"]}
    schema = part | {"$defs": {"part": part}}
    spec = ToolSpec.from_schema(name="file", description="File.", schema=schema, func=lambda given: "", confirm=True)
    result = Executor(StoreApproval(store)).run_sync(spec, {"urgent": False, "size": "big"})
    page = visit(result.request)
    press(page, "Edit")
    page.get_by_label("size").fill("3")
    page.get_by_label("Leave out").last.uncheck()
    page.get_by_role("combobox", name="urgent").last.select_option("true")
    press(page, "Review changes")
    press(page, "Approve with changes")
    expect(page.locator(".title")).to_contain_text("Approved")
    assert store.get(result.request.id).decision.edited_args == {"urgent": False, "size": 3, "parent": {"urgent": True}}


@pytest.mark.parametrize("hears_first", [True, False])
def test_the_slower_of_two_reviewers_is_told(store, visit, hears_first):
    request = ask(store)
    page = visit(request)
    if not hears_first:
        page.route("**/api/requests?*", lambda route: route.abort())
    expect(page.locator("#approve")).to_be_visible()
    store.decide(request.id, ApprovalDecision.deny("No.", "night-shift"))
    if not hears_first:
        expect(page.locator("#connection")).to_contain_text("Reconnecting")
        press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("night-shift denied this")
    expect(page.locator("#approve")).to_have_count(0)
    page.unroute_all()
    expect(page.locator("#connection")).to_have_text("Live")


def test_history_is_paged_searched_and_shows_outcomes(store, visit):
    failed = ask(store, order_id="gone")
    resume(store, store.decide(failed.id, ApprovalDecision.approve()))
    for number in range(51):
        store.decide(ask(store, order_id=f"B{number}").id, ApprovalDecision.deny())
    page = visit()
    press(page, "History")
    rows = page.locator("#list a")
    expect(rows).to_have_count(50)
    press(page, "Show older")
    expect(rows).to_have_count(52)
    page.get_by_label("Search").fill("GONE")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Failed")
    rows.click()
    expect(page.locator(".result")).to_contain_text("That order no longer exists.")
    page.get_by_label("Status").select_option(label="Denied")
    expect(page.locator("#list-empty")).to_have_text("No requests match.")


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


def test_under_a_prefix_signing_out_or_losing_the_token_asks_for_one_again(store, serve, visit):
    page = visit(url=serve(Starlette(routes=[Mount("/review", create_app(store))])) + "/review")
    session = page.evaluate("Object.values(localStorage)[0]")
    page.reload()
    press(page, "Sign out")
    page.get_by_label("Reviewer token").fill("wrong é")
    assert Reviewers(store).identify(session) is None
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("wrong, revoked or expired")
    page.get_by_label("Reviewer token").fill(Reviewers(store).add("temp"))
    press(page, "Sign in")
    expect(page.locator("#reviewer")).to_have_text("temp")
    Reviewers(store).revoke("temp")
    expect(page.get_by_label("Reviewer token")).to_be_visible()
