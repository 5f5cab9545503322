"""Arguments that would take very long, or very much memory, to refuse."""

import re
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from toolhaft import InvalidArguments
from toolhaft.schema import FunctionArguments, ModelArguments, Parameter, SchemaArguments
from toolhaft.schema.json_schema import patterns

BACKTRACKS = r"^(?!\s)(a|aa|[a-z])+$"
TEXT = "a" * 60 + "!"


def typed(annotation):
    return FunctionArguments("t", [Parameter("v", annotation)])


def raw(schema):
    return SchemaArguments("t", {"properties": {"v": schema}})


def refusal(arguments, value):
    with pytest.raises(InvalidArguments) as caught:
        arguments.parse({"v": value})
    return caught.value.problems


class ByConfig(BaseModel):
    model_config = ConfigDict(regex_engine="python-re")
    v: str = Field(pattern=BACKTRACKS)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        (raw({"pattern": BACKTRACKS}), TEXT),
        (raw({"not": {"pattern": BACKTRACKS}}), TEXT),
        (raw({"patternProperties": {BACKTRACKS: False}}), {TEXT: 1}),
        (raw({"propertyNames": {"pattern": BACKTRACKS}}), {TEXT: 1}),
        (raw({"items": {"not": {"pattern": BACKTRACKS}}}), ["a" * 9 + "!"] * 100_000),
        (typed(Annotated[str, Field(pattern=re.compile(BACKTRACKS))]), TEXT),
        (typed(list[ByConfig]), [{"v": TEXT}]),
        (ModelArguments("t", ByConfig), TEXT),
    ],
    ids=["pattern", "not", "patternProperties", "propertyNames", "many texts", "compiled", "nested model", "model"],
)
def test_backtracking_has_one_time_limit(arguments, value, monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.02)
    assert refusal(arguments, value) == [((), "a text takes too long to match against its pattern")]


def test_lengths_are_checked_before_patterns():
    assert refusal(raw({"pattern": BACKTRACKS, "maxLength": 20}), TEXT) == [(("v",), "expected at most 20 characters")]
    short = Annotated[str, Field(pattern=re.compile(BACKTRACKS), max_length=20)]
    assert "at most 20 characters" in refusal(typed(short), TEXT)[0][1]


def test_a_compiled_pattern_keeps_its_flags_and_comes_before_a_change_of_case():
    arguments = typed(Annotated[str, StringConstraints(pattern=re.compile(r"^A\w$", re.ASCII), to_lower=True)])
    assert arguments.parse({"v": "AB"}).values == {"v": "ab"}
    assert "should match pattern" in refusal(arguments, "Aé")[0][1]


def test_a_pattern_too_large_to_compile_is_not_compiled():
    assert patterns.compile_pattern("(?=a)((a{1000}){1000}){1000}") is None


@pytest.mark.parametrize("arguments", [typed(list[int]), raw({"items": {"type": "integer"}})], ids=["typed", "raw"])
def test_a_long_list_is_refused_at_its_first_wrong_items_and_still_mended_whole(arguments):
    problems = refusal(arguments, [1] + ["a"] * 50_000)
    assert problems[0] == (("v", 1), "expected an integer") and problems[-1][1] != "49991 more problems"
    assert arguments.parse({"v": [1] + ["2"] * 10_000}).values == {"v": [1] + [2] * 10_000}
    assert refusal(arguments, ["2"] * 10_000 + ["a"]) == [(("v", 10_000), "expected an integer")]


class And(BaseModel):
    kind: Literal["and"]
    items: list["And | Or | int"]


class Or(BaseModel):
    kind: Literal["or"]
    items: list["And | Or | int"]


def test_a_long_list_of_models_gives_real_instances():
    sent = [{"kind": "or", "items": [1]}] * 2000
    assert typed(list[Or]).parse({"v": sent}).values["v"] == [Or(kind="or", items=[1])] * 2000


def test_a_deep_union_is_refused_at_its_wrong_leaf():
    def tree(leaf):
        for _ in range(10):
            leaf = {"kind": "or", "items": [leaf]}
        return leaf

    assert refusal(typed(And | Or), tree("z")) == [(("v", *["items", 0] * 10), "expected an integer or an object")]
    assert typed(And | Or).parse({"v": tree("5")}).values["v"] == Or(**tree(5))
