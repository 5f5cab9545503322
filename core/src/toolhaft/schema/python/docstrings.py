"""Take the sections about parameters, results and errors out of a docstring."""

import inspect
import re
from collections.abc import Callable

from docstring_parser import Docstring, ParseError, google, numpydoc, rest

_PARSERS: dict[str, Callable[[str], Docstring]] = {
    "google": google.GoogleParser().parse,
    "numpydoc": numpydoc.NumpydocParser().parse,
    "rest": rest.parse,
}
_RESULTS = "Returns|Yields|Raises"
_INDENTED = r"(?:\n*^[ \t]+.*$)*"
_NUMPY_BODY = r" *\n-{3,} *$(?s:.*?)(?=^\S.*\n-{3,} *$|\Z)"
# The parsers lose whatever prose follows a section, so the sections are cut out here and the rest is kept.
_SECTIONS = {
    "google": re.compile(rf"^(?:(?P<parameters>Args|Arguments|Parameters|Params)|{_RESULTS}): *${_INDENTED}", re.M),
    "numpydoc": re.compile(rf"^(?:(?P<parameters>(?:Other )?Parameters)|{_RESULTS}){_NUMPY_BODY}", re.M),
    "rest": re.compile(
        rf"^:(?:(?P<parameters>param|parameter|arg|argument|keyword)|type|returns?|rtype|raises?)[ :].*${_INDENTED}",
        re.M,
    ),
}
_BLANK_LINES = re.compile(r"\n{3,}")


def split_sections(text: str, style: str) -> tuple[str, dict[str, str]]:
    """The prose of a docstring in that style, and the description of each parameter."""
    described: dict[str, str] = {}

    def take(section: re.Match[str]) -> str:
        if not section["parameters"]:
            return ""
        try:
            parameters = _PARSERS[style]("\n" + section[0]).params
        except ParseError:
            parameters = []
        for parameter in parameters:
            for name in parameter.arg_name.split(","):
                described[name.strip("-*` ")] = inspect.cleandoc(parameter.description or "").rstrip()
        # A section that cannot be read is still worth showing to the model.
        return "" if parameters else section[0]

    prose = _SECTIONS[style].sub(take, text)
    return _BLANK_LINES.sub("\n\n", prose).strip(), {name: text for name, text in described.items() if text}
