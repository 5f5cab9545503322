from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field, model_validator

from toolhaft import Executor, InvalidArguments, StoreApproval, ToolSpec, tool
from toolhaft.schema import checked_edit

Money = Annotated[Decimal, Field(gt=0, le=1000, decimal_places=2)]
AN_ID = "12345678-1234-5678-1234-567812345678"


class Line(BaseModel):
    price: Money


class Lenient(BaseModel):
    day: date

    @model_validator(mode="before")
    @classmethod
    def today(cls, data):
        return {"day": date(2030, 1, 1)}


def holding(annotation, **options):
    def credit(value, account="a"):
        """Credit."""

    credit.__annotations__ = {"value": annotation, "account": str}
    return tool(**options)(credit).spec


def request_for(spec, value):
    return Executor(StoreApproval(pause=False)).run_sync(spec.replace(confirm=True), {"value": value}).request


def takes(check, *arguments):
    try:
        check(*arguments)
    except InvalidArguments:
        return False
    return True


IN_THE_SCHEMA = [
    (date, "2030-03-01", ["2030-02-30", "next friday"]),
    (date | None, None, ["2030-02-30"]),
    (list[time], ["10:30"], [["25:00"]]),
    (datetime, "2030-03-01 10:00", ["2030-03-01T24:61:00"]),
    (timedelta, "P1D", ["soon"]),
    (UUID, AN_ID.replace("-", ""), [AN_ID[1:]]),
    (Money | None, "12.50", ["5000.00", "12,50", "0", 1001, "NaN"]),
    (date | str, "next friday", [5]),
    (float | str, "12,50", [[]]),
]
BEYOND_THE_SCHEMA = [
    (Decimal, "1.5", ["12,50"]),
    (list[Line], [{"price": 1.25}], [[{"price": 1.255}], [{"price": "1.255"}]]),
    (Annotated[Decimal, Field(max_digits=3)], "123", ["1234"]),
    (Annotated[date, Field(ge=date(2030, 1, 1))], "2030-01-01", ["2029-12-31"]),
    (AwareDatetime, "2030-03-01T10:00:00Z", ["2030-03-01T10:00:00"]),
]


@pytest.mark.parametrize(("annotation", "good", "bad"), IN_THE_SCHEMA + BEYOND_THE_SCHEMA)
@pytest.mark.parametrize("bind", [None, {"account": "b"}])
def test_an_edit_is_judged_as_the_tool_judges_it(annotation, good, bad, bind):
    spec = holding(annotation)
    request = request_for(spec.replace(bind=bind), good)
    assert request.check_edit({"value": good}) == {"value": good}
    for value in bad:
        assert not takes(spec.arguments.parse, {"value": value}) and not takes(request.check_edit, {"value": value})


@pytest.mark.parametrize(("annotation", "good", "bad"), IN_THE_SCHEMA)
def test_a_request_that_stored_only_its_schema_is_judged_by_that(annotation, good, bad):
    schema = holding(annotation).schema
    verdicts = [takes(checked_edit, {"value": value}, {"value": good}, schema, None) for value in (good, *bad)]
    assert verdicts == [True] + [False] * len(bad)


@pytest.mark.parametrize(
    ("annotation", "first", "edit"),
    [
        (Annotated[date, BeforeValidator(lambda _: date(2030, 1, 1))], "2030-01-01", "next friday"),
        (Lenient, {"day": "2030-01-01"}, {"day": "next friday"}),
    ],
)
def test_what_a_validator_of_the_tool_may_take_is_left_to_it(annotation, first, edit):
    assert request_for(holding(annotation), first).check_edit({"value": edit}) == {"value": edit}


def test_a_format_that_the_tool_does_not_check_refuses_nothing():
    schema = {"properties": {"value": {"type": "string", "format": "date"}}, "additionalProperties": False}
    spec = ToolSpec.from_schema(name="find", description="Find.", schema=schema, func=lambda arguments: None)
    assert request_for(spec, "2030-01-01").check_edit({"value": "today"}) == {"value": "today"}


def test_the_reviewer_is_told_the_limits():
    with pytest.raises(InvalidArguments, match=r"value: expected a valid decimal \(gt=0, le=1000, decimal_places=2\)"):
        request_for(holding(Money), "1").check_edit({"value": "1.001"})
