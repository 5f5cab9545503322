from __future__ import annotations

import functools
import inspect
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema import read_signature

DOCSTRINGS = {
    "google": """Find a city.

    By its name.

    Args:
        name (str): What it is
            called.
        limit: How many.

    Returns:
        The cities.

    Never guess.
    """,
    "numpy": """Find a city.

    By its name.

    Never guess.

    Parameters
    ----------
    name : str
        What it is
        called.
    limit : int, optional
        How many.

    Returns
    -------
    list
        The cities.
    """,
    "sphinx": """Find a city.

    By its name.

    :param name: What it is
        called.
    :type name: str
    :param int limit: How many.
    :returns: The cities.

    Never guess.
    """,
}


def documented(doc):
    def find(name: str, limit: int = 3): ...

    find.__doc__ = doc
    signature = read_signature(find, tool="find")
    return signature.description, [parameter.description for parameter in signature.parameters]


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_sections_are_split_from_the_prose(style):
    description, described = documented(DOCSTRINGS[style])
    assert description == "Find a city.\n\nBy its name.\n\nNever guess."
    assert described == ["What it is\ncalled.", "How many."]


@pytest.mark.parametrize(
    ("doc", "description", "described"),
    [
        (None, "", [None, None]),
        ("Note: keep this.\n\nExample:\n    find('x')", "Note: keep this.\n\nExample:\nfind('x')", [None, None]),
        ("Args:\n    name: A name.\n    ", "", ["A name.", None]),
        ("Find.\n    Args:\n        name: A name.\n    ", "Find.", ["A name.", None]),
        ("Find.\n\nArgs:\n    just words\n", "Find.\n\nArgs:\n    just words", [None, None]),
        ("Find.\n\nArgs:\n  name: A.\n\nKeyword Args:\n  limit: B.", "Find.", ["A.", "B."]),
        ("Find.\n\nArgs:\n    - name: A.\n    - limit: B.", "Find.", ["A.", "B."]),
        ("Find. \n\nArgs: \n    name: A. \n    limit: B. \n", "Find.", ["A.", "B."]),
        ("Find.\r\n\r\nArgs:\r\n    name: A.\r\n", "Find.", ["A.", None]),
    ],
)
def test_docstrings_as_people_write_them(doc, description, described):
    found, parameters = documented(doc)
    assert (found.split(), parameters) == (description.split(), described)


def test_field_descriptions_come_before_the_docstring():
    def tool(a: Annotated[int, Field(description="A")], c: Annotated[int, "C"], /, b: int = Field(1, description="B")):
        """Do.

        Args:
            a: Not this.
        """

    a, c, b = read_signature(tool, tool="t").parameters
    assert [each.description for each in (a, b, c)] == ["A", "B", "C"]
    assert (a.positional_only, b.positional_only, a.default) == (True, False, inspect.Parameter.empty)


def test_local_types_resolve_and_an_unknown_result_is_any():
    class Local(BaseModel): ...

    def tool(items: list["Local"]) -> Missing: ...  # noqa: F821, UP037

    signature = read_signature(tool, tool="t", localns=locals())
    assert (signature.parameters[0].annotation, signature.returns) == (list[Local], Any)


def test_partials_and_callable_objects():
    class Search:
        """Search."""

        def __call__(self, index: str, query: str, key: str) -> int: ...

    signature = read_signature(functools.partial(Search(), "main", key="secret"), tool="t")
    assert ([each.name for each in signature.parameters], signature.description) == (["query"], "Search.")
    assert len(read_signature(Search.__call__, tool="t", skip_first=True).parameters) == 3


def starred(*items: int): ...
def keywords(**options: int): ...
def bare(value): ...
def unknown(value: Nowhere): ...  # noqa: F821


@pytest.mark.parametrize(
    ("func", "cause"), [(starred, r"\*items"), (keywords, r"\*\*options"), (bare, "'value'"), (unknown, "Nowhere")]
)
def test_mistakes_name_the_tool(func, cause):
    with pytest.raises(ToolDefinitionError, match=f"'broken'.*{cause}"):
        read_signature(func, tool="broken")
