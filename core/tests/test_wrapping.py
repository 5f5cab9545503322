import pytest

from toolhaft.errors import IntegrationError
from toolhaft.execution import wrap_member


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
