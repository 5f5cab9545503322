import json
from decimal import Decimal

import pytest
from pydantic import BaseModel

from toolhaft import Executor, tool

LONG = "0.12345678901234567890123"


class Line(BaseModel):
    price: Decimal


@tool
def pay(amount: Decimal | None = None, lines: list[Line] = (), ratio: float = 0, note: str = ""):
    """Pay."""
    return [amount, *(line.price for line in lines), ratio]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (f'{{"amount": {LONG}}}', "amount"),
        (f'\ufeff{{"amount": {LONG}}}', "amount"),
        (f'{{"amount": {LONG}}}'.encode(), "amount"),
        (json.dumps(f'{{"amount": {LONG}}}'), "amount"),
        ('{"amount": 9007199254740993.0}', "amount"),
        ('{"amount": 1e-400}', "amount"),
        ('{"amount": 1e-99999999999999999999999}', "amount"),
        (f'{{"lines": [{{"price": {LONG}}}]}}', "price"),
        (json.dumps({"lines": f'[{{"price": {LONG}}}]'}), "price"),
    ],
)
def test_a_number_that_would_be_rounded_is_refused(text, place):
    error = Executor().run_sync(pay, text).error
    assert error.kind == "invalid_arguments"
    assert f"{place}: has more digits than a JSON number keeps; send it as a string" in error.message


@pytest.mark.parametrize("written", [f'"{LONG}"', "19.99", "1.50000000000000000000", "12345678901234567890123", "1e30"])
def test_a_decimal_that_loses_nothing_runs(written):
    assert Executor().run_sync(pay, f'{{"amount": {written}}}').value[0] == Decimal(written.strip('"'))


def test_a_float_and_a_string_beside_a_decimal_take_any_digits():
    assert Executor().run_sync(pay, f'{{"ratio": {LONG}, "note": "{LONG}"}}').value == [None, float(LONG)]
