import base64
import json
from dataclasses import dataclass
from datetime import date

import phonenumbers
import pytest
from pydantic import BaseModel
from shop import ANN, executor_of, kind, rule

from toolhaft import ApprovalDecision, CallbackApproval, File, Image, ToolContext, ToolError, ToolOutput, tool
from toolhaft.policy import detectors

REDACT = {"fields": ["date_of_birth", "owner.name"], "detect": ["email", "card", "iban", "phone"]}
EMAIL, BORN = "ann@example.org", "1990-04-17"


def result_of(value, redact=REDACT, **options):
    @tool(**options)
    def look():
        """Look."""
        return value

    return executor_of(redact=redact).run_sync(look)


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        *(("email", it) for it in (EMAIL, "o'neil+x@mail.example.co.uk", "jörg@bücher.de", "ann%40example.org")),
        *(("card", it) for it in ("4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444")),
        *(("card", it) for it in ("3782 822463 10005", "6011111111111117", "4111\u00a01111\u00a01111\u00a01111")),
        ("card", "4111111111111111".translate({48 + digit: 0xFF10 + digit for digit in range(10)})),
        *(("iban", it) for it in ("DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "be68 5390 0754 7034")),
        *(("phone", it) for it in ("+44 20 7946 0958", "+14155552671", "+1 (415) 555-2671", "+49 30 901820")),
        *(("phone", it) for it in ("(415) 555-2671", "415-555-2671", "415.555.2671", "020 7946 0958")),
        *(("phone", it) for it in ("+1 555 123 4567", "(555) 123-4567", "555-123-4567", "+33 1 42 68 53 00")),
    ],
)
@pytest.mark.parametrize("around", ["{}", "Use {} now.", "'{}', then", "2024-01-15 {}\n12 more", "[x]({})"])
def test_personal_data_is_found(kind, secret, around):
    assert result_of(around.format(secret)).text == around.format(f"[redacted {kind}]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("order 12345 4111 1111 1111 1111 123", "order 12345 [redacted card] 123"),
        ("4111111111111111 5555555555554444", "[redacted card] [redacted card]"),
        ("BE68 5390 0754 7034 DE89370400440532013000 soon", "[redacted iban] [redacted iban] soon"),
        ("415-555-2671 / 415-555-2672", "[redacted phone] / [redacted phone]"),
        ("415-555-2671 415-555-2672", "[redacted phone] [redacted phone]"),
        ("+14155552671 +442079460958", "[redacted phone] [redacted phone]"),
        ("12345 020 7946 0958 7 415 555 2671 9", "12345 [redacted phone] 7 [redacted phone] 9"),
        ("020 7946 0958 24 hours", "[redacted phone] 24 hours"),
        ("+1 415 555 2671 2 times", "[redacted phone] 2 times"),
    ],
)
def test_numbers_side_by_side(text, expected):
    assert result_of(text).text == expected


@pytest.mark.parametrize(
    "innocent",
    [
        *("4111111111111112", "1234567812345670", "ORD-4155552671", "4155552671", "112-3456789-1234567"),
        *("2024-01-15 10:30:00", "2024-01-15T10:30:00+01:00", "15.01.2024 10:30", "1705314600000", 1705314600006),
        *("192.168.100.200", "1 234 567.89", "0.4111111111111111", 0.4111111111111111, "react@18.2.0"),
        *("DE89370400440532013001", "550e8400-e29b-41d4-a716-446655440000", "978-0-306-40615-7", "@ann"),
        {"name": "Shop", "date_of_birth_known": True, "date_of_birth": None, "phone_count": 2},
        '{ "spaced" :  [1.10, 2] }',
    ],
)
def test_order_numbers_and_the_like_are_left(innocent):
    assert result_of(innocent).value == innocent


def test_only_the_chosen_detectors_and_regions_apply():
    text = f"{EMAIL}, 030 12345678"
    assert result_of(text, {"detect": "phone"}).text == text
    assert result_of(text, {"detect": "phone", "regions": "DE"}).text == f"{EMAIL}, [redacted phone]"


def test_fields_at_any_depth_in_any_spelling_and_keys_and_numbers():
    value = {
        "people": [{"dateOfBirth": BORN}, {"Date of birth": {"year": 1990}}, {"user.date_of_birth": BORN}],
        "owner": [{"name": "Ann"}],
        "name": "Shop",
        "seen": {EMAIL: 1, "bob@example.org": 2},
        "card": 4111111111111111,
        "home_phone": "5552671",
    }
    assert result_of(value).value == {
        "people": [{key: "[redacted]"} for key in ("dateOfBirth", "Date of birth", "user.date_of_birth")],
        "owner": [{"name": "[redacted]"}],
        "name": "Shop",
        "seen": {"[redacted email]": 1, "[redacted email] (2)": 2},
        "card": "[redacted card]",
        "home_phone": "[redacted phone]",
    }
    assert value["owner"] == [{"name": "Ann"}]


def test_json_inside_strings_stays_json():
    inner = json.dumps({"date_of_birth": BORN, "to": EMAIL, "n": 4111111111111111}).replace("@", "\\u0040")
    outer = json.loads(result_of(json.dumps([{"body": inner}])).text)
    assert json.loads(outer[0]["body"]) == {
        "date_of_birth": "[redacted]",
        "to": "[redacted email]",
        "n": "[redacted card]",
    }


@pytest.mark.parametrize(
    "text",
    [
        'HTTP 409: {"date_of_birth": "1990-04-17", "keep": 1}',
        '{"keep": 1, "date_of_birth": "1990-04',
        '{"keep": 1, "date_of_birth": {\n"y": 1990,\n"m": 1990',
        '{"keep": 1, "a": {"date_of_birth": 1990}, "a": 2}',
        '{"keep": "{\\"date_of_birth\\": \\"1990-04-17\\", ',
        "{'date_of_birth': '1990-04-17', 'keep': 1}",
        "Person(date_of_birth=datetime.date(1990, 4, 17), keep=1)",
        "**Date of birth:** April 17, 1990\nkeep",
        'keep date_of_birth: {"year": 1990}',
        "?customer_date_of_birth=1990-04-17&keep=1",
        "<p:DateOfBirth kind='iso'>1990-04-17</p:DateOfBirth><keep/>",
    ],
)
def test_a_field_in_text_that_is_not_json(text):
    shown = result_of(text).text
    assert "1990" not in shown and "keep" in shown


class Person(BaseModel):
    date_of_birth: date | None = None


@dataclass
class Row:
    email: str


@pytest.mark.parametrize(
    "make", [lambda: Person(date_of_birth=BORN), lambda: (Row(EMAIL),), lambda: {EMAIL}, lambda: {"a": iter([EMAIL])}]
)
def test_whatever_type_the_tool_returned(make):
    result = result_of(make())
    assert "[redacted" in result.text and json.loads(result.text) == result.value


def test_a_value_with_nothing_to_take_out_keeps_its_type():
    assert result_of(Person()).value == Person()
    assert result_of({"a": iter([1, 2])}).text == '{"a":[1,2]}'


def test_text_files_and_names_but_not_pictures():
    picture = Image(b"\x89PNG\r\n\x1a\n", "image/png")
    result = result_of([File(f"to,{EMAIL}".encode(), "text/csv", f"{EMAIL} list"), picture])
    assert (result.parts[0].data, result.parts[0].name) == (b"to,[redacted email]", "[redacted email] list")
    assert result.parts[1] == picture and EMAIL not in result.text


def test_a_long_result_is_redacted_before_it_is_cut():
    assert "4111" not in result_of("x" * 50 + " 4111 1111 1111 1111 " + "y" * 100, max_result_chars=105).text


def test_a_failure_while_a_generator_is_read():
    def rows():
        yield 1
        raise ToolError(f"No row for {EMAIL}")

    assert result_of(rows()).error.message == "No row for [redacted email]"
    assert kind(result_of([object()])) == "tool_error"


@pytest.mark.parametrize("fails", [False, True])
def test_listeners_the_store_and_the_host_get_nothing_raw(tmp_path, fails):
    @tool(response_format="content_and_artifact")
    def look(ctx: ToolContext):
        """Look."""
        ctx.progress(f"Reading {EMAIL}")
        if fails:
            raise ToolError(f'{EMAIL} is frozen: {{"date_of_birth": "{BORN}"}}')
        return ToolOutput({"email": EMAIL}, [Row(EMAIL), {"date_of_birth": BORN}])

    heard, port = [], CallbackApproval(lambda request: ApprovalDecision.approve())
    executor = executor_of("allow", port, tmp_path / "s.db", [heard.append], rules=[rule("ask")], redact=REDACT)
    ctx = ANN.replace(run_id="r", call_id="c", on_progress=heard.append)
    result, replay = executor.run_sync(look, {}, ctx), executor.run_sync(look, {}, ctx)
    assert replay.replayed and "Reading [redacted email]" in repr(heard)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("s.db*")).decode("latin-1")
    everything = repr([result, replay, heard, result.error and result.error.exception]) + stored
    assert "[redacted email]" in stored and EMAIL not in everything and BORN not in everything


def test_an_artifact_with_nothing_to_take_out_is_the_same_object():
    for artifact in (Row("none"), object()):
        assert result_of(ToolOutput("a", artifact), response_format="content_and_artifact").artifact is artifact


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "a.", "a@", "a@a.1", "1", "1 ", "1111 ", "AB12 ", "(", "+1", '{"', '["a"]', "date_of_birth=", "\\", '"'),
        'date_of_birth,"\n',
    ],
)
def test_hostile_text_ends(unit):
    assert result_of(unit * (5_000 // len(unit))).ok


def test_a_guards_refusal():
    assert result_of("", guards=[lambda args: f"{EMAIL} is frozen"]).error.message == "[redacted email] is frozen"


def test_a_dispatcher_can_still_describe_a_tool_that_takes_such_a_field():
    described = ["add(date_of_birth: str, n: int)", {"properties": {"date_of_birth": {"type": "string"}}}]
    assert result_of(described, dispatcher=True).value == described
    assert BORN not in result_of({"properties": {"date_of_birth": BORN}}, dispatcher=True).text
    assert BORN not in result_of({"properties": {"date_of_birth": {"iso": BORN}}}).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_that_comes_as_bytes_or_in_a_file_of_any_type(encoding):
    data, clean = (f"Zoë, {it}".encode(encoding) for it in (EMAIL, "[redacted email]"))
    assert base64.urlsafe_b64decode(result_of({"raw": data}).value["raw"]) == clean
    for media_type in ("text/plain", "application/octet-stream"):
        assert result_of(File(data, media_type)).parts[0].data == clean


def test_other_bytes_are_left_unless_their_type_says_that_they_are_text():
    data = f"Zoë, {EMAIL}".encode("latin-1")
    assert result_of(data).value == data
    assert result_of(File(data, "text/plain")).parts[0].data == "Zoë, [redacted email]".encode("latin-1")


def test_rows_that_were_not_checked_do_not_stay_in_the_value():
    class Query:
        answers = iter([[], [EMAIL]])

        def __iter__(self):
            return iter(next(self.answers))

    assert result_of(Query()).text == "[]"
    rows = dict(enumerate(["x" * 200, EMAIL])).values()
    assert EMAIL not in result_of(rows, max_result_chars=150).value


@pytest.mark.parametrize(
    "table",
    [
        'id,date_of_birth,note\r\n1,{},"a, b"\r\n"2,\n3",{},\r\n4,,c\r\n',
        "Found:\nid\tuser.DateOfBirth\n1\t{}\n\n2\t{}\nThat is all.\nBye\t1990",
        '\ufeff"Date of birth";id\n{};1,5\n{};2',
        "| id | **Date of birth** |\n|---|:--|\n| a \\| b |{}|\n| 2 |{}|",
    ],
)
def test_a_field_that_is_a_column_of_text(table):
    assert result_of(table.format(BORN, '"17 April"')).text == table.format("[redacted]", "[redacted]")


@pytest.mark.parametrize("region", ["US", "CA", "GB", "DE", "FR", "IT", "BR", "AR", "IN", "JP", "AU", "RU", "CN", "MX"])
def test_the_quick_look_at_digits_loses_no_number_that_the_library_finds(region):
    for use in phonenumbers.supported_types_for_region(region):
        number = phonenumbers.example_number_for_type(region, use)
        text = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        if phonenumbers.PhoneNumberMatcher(text, region, phonenumbers.Leniency.STRICT_GROUPING).has_next():
            assert text.isdigit() or (0, len(text)) in detectors._candidates(text, region)
