from abc import ABC
from copy import copy, deepcopy

import pytest
from pydantic import BaseModel

from toolhaft.errors import IntegrationError
from toolhaft.execution import require_members, with_methods, wrap_member


def doubled(original, *args):
    return 2 * original(*args)


@pytest.mark.parametrize("name", ["method", "of_class", "static"])
def test_a_member_is_wrapped_once_and_keeps_its_kind(name):
    class Parser:
        def method(self, value):
            return value

        @classmethod
        def of_class(cls, value):
            return value

        @staticmethod
        def static(value):
            return value

    for _ in range(2):
        wrap_member(Parser, name, doubled, supported="parser<2")
    assert getattr(Parser(), name)(3) == 6


def test_a_missing_member_names_the_releases_to_install():
    with pytest.raises(IntegrationError, match=r"has no parse.*install parser<2"):
        wrap_member(pytest, "parse", doubled, supported="parser<2")


@pytest.mark.parametrize(("owner", "label"), [(pytest, "pytest"), (str, "str"), ("text", "str")])
def test_a_missing_member_is_named_with_the_releases_that_have_it(owner, label):
    require_members(owner, "__doc__", supported="parts>=1,<2")
    with pytest.raises(IntegrationError, match=f"{label} has no _gone.*install parts>=1,<2"):
        require_members(owner, "__doc__", "_gone", supported="parts>=1,<2")


@pytest.mark.parametrize("root", [object, ABC, BaseModel])
def test_a_copy_and_its_copies_have_the_new_methods_and_the_original_does_not(root):
    subclassed_with = []

    class Model(root):
        def __init_subclass__(cls):
            subclassed_with.append("send" in vars(cls))

        def send(self):
            return "plain"

    def send(self):
        return Model.send(self).upper()

    original = Model()
    changed = with_methods(copy(original), send)
    assert [each.send() for each in (original, changed, deepcopy(changed))] == ["plain", "PLAIN", "PLAIN"]
    assert isinstance(changed, Model)
    assert repr(type(changed)) == repr(Model)
    assert subclassed_with == [False]
