"""Generated values go to a real server, which reads them back by the standard's rules."""

import base64
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from fastapi import FastAPI, Request
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRING, call, document, obj, operation, param, serving

from toolhaft.openapi import OpenAPIToolkit

app = FastAPI()
seeded = settings(derandomize=True, max_examples=15, deadline=None, database=None)

ANY_TEXT = st.text(st.sampled_from(" &=+%#?/;,.|\"'\\[]{}<>é\n") | st.characters(codec="utf-8"), max_size=6)
KEYS = st.text("abké&=", min_size=1, max_size=3)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=6,
)
NESTED = st.recursive(ANY_TEXT, lambda inner: st.dictionaries(KEYS, inner, min_size=1, max_size=2), max_leaves=4)
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def shaped(items, shape, explode):
    if shape == "object":
        pairs = [each.split("=", 1) for each in items] if explode else zip(items[::2], items[1::2], strict=True)
        return {unquote(key): unquote(value) for key, value in pairs}
    return [unquote(each) for each in items] if shape == "array" else unquote(items[0])


def from_path(segment, style, explode, shape):
    if style == "matrix":
        items = segment[1:].split(";") if explode else segment.removeprefix(";c=").split(",")
        return shaped(
            [each.removeprefix("c=") if explode and shape != "object" else each for each in items], shape, explode
        )
    if style == "label":
        return shaped(segment[1:].split("." if explode and shape != "string" else ","), shape, explode)
    return shaped(segment.split(","), shape, explode)


def from_pairs(written, style, explode, shape):
    if explode:
        return shaped(written if shape == "object" else [each.removeprefix("c=") for each in written], shape, True)
    [value] = (each.removeprefix("c=") for each in written)
    if style in DELIMITERS:
        return shaped([each.replace("%", "%25") for each in unquote(value).split(DELIMITERS[style])], shape, False)
    return shaped(value.split(","), shape, False)


def from_brackets(pairs):
    top = {}
    for name, value in pairs:
        *parents, last = name.replace("]", "").split("[")
        holder = top
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return top


@app.get("/style/{place}/{style}/{explode}/{shape}/{rest:path}")
def styled(request: Request, place: str, style: str, explode: bool, shape: str):
    if place == "path":
        return [from_path(request.scope["raw_path"].decode().split("/", 6)[6], style, explode, shape)]
    if place == "header":
        return [
            shaped(request.headers["c"].replace("%", "%25").split(",", 0 if shape == "string" else -1), shape, explode)
        ]
    written = request.headers["cookie"].split("; ") if place == "cookie" else request.url.query.split("&")
    return [from_pairs(written, style, explode, shape)]


@app.post("/body")
async def bodied(request: Request):
    kind = request.headers["content-type"]
    if "json" in kind:
        return [await request.json(), from_brackets(request.query_params.multi_items())]
    if "urlencoded" in kind:
        form = await request.form()
        return {**from_brackets(form.multi_items()), "list": form.getlist("list")}
    if "multipart" in kind:
        async with request.form() as form:
            return [form["note"], form["file"].filename, list(await form["file"].read())]
    content = await request.body()
    if "xml" in kind:
        return {each.tag: each.text or "" for each in ElementTree.fromstring(content)}
    return [content.decode()] if "text" in kind else list(content)


@pytest.fixture(scope="module")
def tool():
    with serving(app) as url:
        yield lambda path, method, raw: OpenAPIToolkit.from_dict(
            document({path: {method: raw}}), base_url=url, confirm=False
        ).get_tool("op")


def answer(spec, arguments):
    result = call(spec, arguments)
    assert result.ok, result.text
    return result.value


PLACES = [
    ("path", "simple"),
    ("path", "label"),
    ("path", "matrix"),
    ("query", "form"),
    ("header", "simple"),
    ("cookie", "form"),
    ("cookie", "cookie"),
]
STYLES = [
    (*place, explode, shape) for place in PLACES for explode in (False, True) for shape in ("string", "array", "object")
]
STYLES += [("query", style, False, shape) for style in DELIMITERS for shape in ("array", "object")]


@pytest.mark.parametrize(("place", "style", "explode", "shape"), STYLES)
def test_every_style(tool, place, style, explode, shape):
    # Each style is given all the text that it can carry; the refusals of the rest are tested elsewhere.
    text, keys = ANY_TEXT, KEYS
    if place == "header" or style == "cookie":
        text, keys = st.text("ab1=&+/?#", min_size=1, max_size=5), st.text("abk", min_size=1, max_size=3)
    elif place == "path":
        text = text.map(lambda each: each.replace(".", "").replace("\n", "") + "x")
    elif style in DELIMITERS:
        text = text.map(lambda each: each.replace(DELIMITERS[style], ""))
    values = {
        "string": text,
        "array": st.lists(text, min_size=1, max_size=3),
        "object": st.dictionaries(keys, text, min_size=1, max_size=3),
    }
    path = f"/style/{place}/{style}/{explode}/{shape}/" + ("{c}" if place == "path" else "x")
    spec = tool(path, "get", operation(parameters=[param("c", place, {"type": shape}, style=style, explode=explode)]))

    @seeded
    @given(values[shape])
    def check(value):
        assert answer(spec, {"c": value}) == [value]

    check()


@seeded
@given(value=JSON, deep=NESTED)
def test_json_and_a_deep_object_query(tool, value, deep):
    spec = tool("/body", "post", operation(parameters=[param("c", schema={}, style="deepObject")], body={}))
    assert answer(spec, {"c": deep, "body": value}) == [value, {"c": deep}]


@seeded
@given(st.fixed_dictionaries({"plain": ANY_TEXT, "list": st.lists(ANY_TEXT, max_size=3), "deep": NESTED}))
def test_a_form(tool, value):
    raw = operation(
        body={"type": "object"}, media="application/x-www-form-urlencoded", encoding={"deep": {"style": "deepObject"}}
    )
    assert answer(tool("/body", "post", raw), {"body": value}) == value


@seeded
@given(note=ANY_TEXT, name=st.text("aé ;=", max_size=5), content=st.binary())
def test_multipart(tool, note, name, content):
    spec = tool(
        "/body", "post", operation(body=obj(note=STRING, file={"format": "binary"}), media="multipart/form-data")
    )
    file = {"filename": f"a{name}.bin", "base64": base64.b64encode(content).decode()}
    assert answer(spec, {"body": {"note": note, "file": file}}) == [note, file["filename"], list(content)]


@seeded
@given(text=ANY_TEXT, content=st.binary(), markup=st.text("a<>&\"'é\r\n ]"))
def test_text_binary_and_xml(tool, text, content, markup):
    def posted(media, schema, body):
        return answer(tool("/body", "post", operation(body=schema, media=media)), {"body": body})

    assert posted("text/plain", STRING, text) == [text]
    assert posted("application/octet-stream", {}, {"base64": base64.b64encode(content).decode()}) == list(content)
    assert posted("application/xml", obj(a=STRING), {"a": markup}) == {"a": markup}
