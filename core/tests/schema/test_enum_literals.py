import dataclasses
import enum
from datetime import date
from typing import Annotated, Literal

import pydantic
import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, RootModel, create_model
from typing_extensions import TypedDict

from toolhaft.errors import InvalidArguments
from toolhaft.schema import FunctionArguments, ModelArguments, Parameter


class Kind(enum.Enum):
    CAT = "cat"
    DOG = "dog"
    ONE = 1
    PAIR = (1, 2)


class Cat(BaseModel):
    kind: Literal[Kind.CAT]
    born: date | None = None
    lives: int = 9
    kittens: list["Cat"] = []
    _purrs: bool = PrivateAttr(True)


class Dog(BaseModel):
    kind: Literal[Kind.DOG]


@dataclasses.dataclass(slots=True, frozen=True)
class Plain:
    kind: Literal[Kind.CAT]


@pydantic.dataclasses.dataclass
class Checked:
    kind: Literal[Kind.CAT]


class Keyed(TypedDict):
    kind: Literal[Kind.CAT]


class WithInit(BaseModel):
    kind: Literal[Kind.CAT] | None

    def __init__(self, **data):
        super().__init__(**data)


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


@pytest.fixture(params=["function", "model"])
def one(request):
    if request.param == "function":
        return lambda annotation: FunctionArguments("t", [Parameter("v", annotation)])
    return lambda annotation: ModelArguments("t", create_model("Arguments", v=(annotation, ...)))


@pytest.mark.parametrize("cls", [Cat, Plain, Checked, Keyed, WithInit])
def test_a_class_takes_a_member_by_its_value(one, cls):
    parsed = one(cls).parse({"v": {"kind": "cat"}})
    assert parsed.values["v"] == parsed.view().v == cls(kind=Kind.CAT)
    assert parsed.dump()["v"]["kind"] == "cat"


@pytest.mark.parametrize("union", [Pet, Cat | Dog])
def test_members_tell_a_union_apart(one, union):
    sent = [{"kind": "dog"}, {"kind": "cat", "born": "2030-01-02", "lives": "3", "kittens": [{"kind": "cat"}]}]
    dog, cat = one(list[union]).parse({"v": sent}).values["v"]
    assert dog == Dog(kind=Kind.DOG)
    assert cat == Cat(kind=Kind.CAT, born=date(2030, 1, 2), lives=3, kittens=[Cat(kind=Kind.CAT)])
    assert cat._purrs


@pytest.mark.parametrize(
    ("annotation", "sent", "problem"),
    [
        (Pet, {"kind": "cow"}, "v: expected 'kind' to be one of 'cat', 'dog'$"),
        (Cat, {"kind": "dog"}, "v.kind: expected 'cat'$"),
        (Pet, {"kind": "cat", "lives": True}, "v.lives: expected an integer"),
        (Pet, {"kind": "cat", "livs": 1}, "v.livs: "),
        (RootModel[Literal[Kind.ONE]], True, "v: expected"),
    ],
)
def test_all_else_is_still_refused(one, annotation, sent, problem):
    with pytest.raises(InvalidArguments, match=problem):
        one(annotation).parse({"v": sent})


@pytest.mark.parametrize("name", ["type", "default", "metadata", "cls"])
@pytest.mark.parametrize(("member", "sent"), [(Kind.ONE, 1), (Kind.PAIR, [1, 2])])
def test_a_field_may_have_any_name_and_a_member_any_value(one, name, member, sent):
    model = create_model("Named", **{name: (Literal[member], ...)})
    assert getattr(one(model).parse({"v": {name: sent}}).values["v"], name) is member


def test_a_class_keeps_its_own_validators_and_settings(one):
    class Home(BaseModel):
        model_config = ConfigDict(validate_default=True, str_to_upper=True)
        kind: Annotated[Literal[Kind.CAT], BeforeValidator(lambda value: Kind(value))]
        pet: Pet = Dog(kind=Kind.DOG)
        name: str

        @pydantic.model_validator(mode="after")
        def greet(self):
            self.name += "!"
            return self

    home = one(Home).parse({"v": {"kind": "cat", "name": "a"}}).values["v"]
    assert (type(home), home.kind, home.pet, home.name) == (Home, Kind.CAT, Dog(kind=Kind.DOG), "A!")


def test_a_class_with_its_own_init_is_still_made_by_it(one):
    class Doubled(BaseModel):
        n: int

        def __init__(self, n):
            super().__init__(n=2 * n)

    assert one(tuple[Doubled, Dog]).parse({"v": [{"n": 2}, {"kind": "dog"}]}).values["v"][0].n == 4
