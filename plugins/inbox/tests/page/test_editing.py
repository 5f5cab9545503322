"""Editing a call's arguments."""

from decimal import Decimal

from playwright.sync_api import expect
from pydantic import BaseModel, Field
from shop import ask, send_email

from page.reviewing import ask_to_schedule, press, rows, schedule, shows, sign_in
from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolSpec
from toolhaft.inbox import Reviewers


def approve_the_edit(page):
    press(page, "Review changes")
    press(page, "Approve with changes")
    shows(page, "Approved with changes by lead")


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
    body = "<img src=x onerror=alert(1)>\r\nthe\rfile\u202efdp.exe\u200b\u200b\U000e0041\u3164 "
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


def test_dates_times_and_decimals_have_fields_that_show_their_limits_and_lose_nothing(store, visit):
    request = ask_to_schedule(store)
    page = visit(request, timezone_id="America/Los_Angeles")
    press(page, "Edit")
    amount, day, starts, reminder = (page.get_by_label(name) for name in ("amount", "day", "starts", "reminder"))
    expect(amount).to_have_value("12.50")
    expect(amount).to_have_accessible_description("More than 0. At most 1000000. At most 20 decimal places.")
    expect(day).to_have_accessible_description("Not before 2020-01-01.")
    assert [field.get_attribute("type") for field in (day, starts, reminder)] == ["date", "datetime-local", "time"]
    mistakes = [
        (amount, "1,5", "expected a number", "1"),
        (amount, "-1", "More than 0", "123456.12345678901234567891"),
        (day, "2019-12-31", "Not before 2020-01-01", "2031-02-28"),
        (reminder, "", "expected a whole time", "07:15"),
    ]
    for field, wrong, problem, right in mistakes:
        field.fill(wrong)
        field.press("Enter")
        expect(page.locator(f"#{field.get_attribute('id')}-problem")).to_contain_text(problem)
        expect(field).to_have_attribute("aria-invalid", "true")
        field.fill(right)
    starts.fill("2030-03-02T09:30")
    approve_the_edit(page)
    ran_with = Executor(StoreApproval(store)).resume_sync([schedule], request.id).value
    assert (
        ran_with
        == f"123456.12345678901234567891 2031-02-28 2030-03-02T09:30:00.123456+05:30 07:15:00 {len('first-secret')}"
    )


def test_a_decimal_in_a_plain_json_schema_has_a_field_and_keeps_its_digits(store, visit):
    class Invoice(BaseModel):
        net: Decimal = Field(gt=0.05)
        tax: Decimal
        fee: Decimal
        tip: Decimal | None

    schema, long = Invoice.model_json_schema(), "0.12345678901234567890123"
    spec = ToolSpec.from_schema(name="bill", description="", schema=schema, func=lambda given: "", confirm=True)
    request = Executor(StoreApproval(store)).run_sync(spec, {"net": 1.5, "tax": "0.10", "fee": 1, "tip": None}).request
    page = visit(request)
    press(page, "Edit")
    expect(page.get_by_label("net", exact=True)).to_have_accessible_description("More than 0.05.")
    expect(page.get_by_label("tax", exact=True)).to_have_value("0.10")
    page.get_by_label("No value").uncheck()
    for name, typed in {"net": long, "tax": "0.20", "fee": "2.5", "tip": "3.00"}.items():
        page.get_by_label(name, exact=True).fill(typed)
    approve_the_edit(page)
    assert store.get(request.id).decision.edited_args == {"net": long, "tax": "0.20", "fee": 2.5, "tip": "3.00"}


def test_a_secret_that_a_reviewer_types_reaches_the_tool_and_no_screen(store, visit, open_tab):
    request, secret = ask_to_schedule(store), "correct-horse-battery"
    page = visit(request)
    press(page, "Edit")
    expect(page.get_by_label("password")).to_have_attribute("type", "password")
    page.get_by_label("password").fill(secret)
    press(page, "Edit as JSON")
    expect(page.get_by_role("alert")).to_contain_text("JSON would show the secret")
    press(page, "Review changes")
    expect(page.locator(".changes")).to_contain_text("A new secret")
    assert secret not in page.content()
    press(page, "Approve with changes")
    shows(page, "Approved with changes by lead")
    other = open_tab(f"?view=history#{request.id}")
    sign_in(other, Reviewers(store).add("mia"))
    shows(other, "A new secret")
    assert secret not in page.content() + other.content()
    assert Executor(StoreApproval(store)).resume_sync([schedule], request.id).value.endswith(f" {len(secret)}")


def test_what_was_typed_goes_only_when_the_reviewer_says_so(store, visit):
    other, request = ask(store, order_id="A2"), ask(store)
    page = visit(request)
    shows(page, "order A1")
    page.keyboard.press("e")
    page.keyboard.press("Escape")
    expect(page.locator("#edit")).to_be_focused()
    page.keyboard.press("e")
    page.get_by_label("amount").fill("99")
    page.keyboard.press("Escape")
    expect(page.get_by_role("alertdialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.locator(f"#row-{other.id}").click()
    shows(page, "order A2")
    rows(page).first.click()
    expect(page.get_by_label("amount")).to_have_value("99")
    page.get_by_label("amount").press("Escape")
    press(page, "Discard")
    press(page, "Edit")
    expect(page.get_by_label("amount")).to_have_value("250.0")


def test_an_edit_keeps_line_ends_and_its_changes_in_a_long_text_are_marked(store, visit):
    filler = " ".join(f"word{number}" for number in range(3000))
    body = f"Dear Ann,\r\nPay 100 euros.\r\n{filler}\nAn old Mac line\rRegards, Bob\r\n"
    request = ask(store, send_email, body=body)
    page = visit(request)
    press(page, "Edit")
    typed = page.get_by_label("body").input_value()
    page.get_by_label("body").fill(typed.replace("Pay 100", "Pay 900").replace("Bob\n", "Bob\nPS\n"))
    press(page, "Review changes")
    expect(page.locator(".changes del")).to_have_text(["100"])
    expect(page.locator(".changes ins")).to_have_text(["900", "PS"])
    expect(page.locator(".changes ins").last).to_be_in_viewport()
    expect(page.locator(".changes .before mark")).to_have_text(["U+000D"])
    press(page, "Approve with changes")
    shows(page, "Approved with changes by lead")
    assert store.get(request.id).decision.edited_args["body"] == body.replace("Pay 100", "Pay 900") + "PS\r\n"


def test_an_edit_of_line_ends_alone_says_so(store, visit):
    request = ask(store, send_email, body="one\r\ntwo")
    store.decide(request.id, ApprovalDecision.approve(request.arguments | {"body": "one\ntwo"}))
    shows(visit(request), "With other line ends")


def test_the_pieces_of_a_difference_make_up_both_texts(visit):
    faults = visit().evaluate("""async () => {
      const { diff, withLineEnds } = await import("./static/arguments/diff.js");
      let seed = 1;
      const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
      const words = ["a", "b ", " ", "😀", "\\n", "\\r\\n"];
      const text = (most) => Array.from({ length: below(most) }, () => words[below(6)]).join("");
      const pairs = Array.from({ length: 500 }, (_, round) => [text(round ? 14 : 9000), text(round ? 14 : 9000)]);
      return pairs.filter(([before, after]) => {
        const pieces = diff(before, after);
        const without = (kind) => pieces.filter((piece) => piece.kind !== kind).map((piece) => piece.text).join("");
        const plain = (text) => text.replaceAll("\\r", "");
        return without("added") !== before || without("removed") !== after ||
          withLineEnds(before, plain(before)) !== before || plain(withLineEnds(before, plain(after))) !== plain(after);
      });
    }""")
    assert faults == []
