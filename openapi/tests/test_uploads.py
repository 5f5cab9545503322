"""Which media type a body is sent under, and how its files are sent."""

import pytest
from support import STRING, STRINGS, document, obj, refused, sent, tools_of
from test_requests import FILE, FORM, OBJECT, parts

JSON, MULTIPART, OCTETS = "application/json", "multipart/form-data", "application/octet-stream"
CONTENT = b"\x89PNG"
PNG = {"base64": "iVBORw==", "filename": "a.png"}
PNG_PART = ("f", "a.png", "image/png", CONTENT)


def offering(server, schemas, encoding=None, mode="typed"):
    content = {media: {"schema": schema, "encoding": encoding} for media, schema in schemas.items()}
    doc = document({"/u": {"post": {"operationId": "op", "requestBody": {"content": content}}}})
    return tools_of(server, doc, mode)["op" if mode == "typed" else "POST"]


def posted(server, tool, body):
    request = sent(server, tool, {"body": body})
    return request.headers["content-type"], request.body


def form_of(server, tool, body):
    return parts(sent(server, tool, {"body": body}))


def test_a_whole_file_is_not_sent_as_a_form_where_it_need_not_be(server):
    stream = {"type": "object", "format": "file"}
    assert posted(server, offering(server, {MULTIPART: stream, OCTETS: stream}), PNG) == (OCTETS, CONTENT)


def test_a_file_goes_under_its_own_type_of_those_offered(server):
    tool = offering(server, dict.fromkeys(["image/jpeg", "image/png", "application/pdf", "text/plain"], FILE))
    assert posted(server, tool, PNG) == ("image/png", CONTENT)
    assert posted(server, tool, {**PNG, "media_type": "application/pdf"}) == ("application/pdf", CONTENT)
    assert posted(server, tool, "é") == ("text/plain; charset=utf-8", "é".encode())
    for unfit in ({"base64": "AA=="}, {"base64": "AA==", "media_type": "image/gif"}):
        assert "image/jpeg, image/png" in refused(server, tool, {"body": unfit})
    assert posted(server, offering(server, {"image/*": FILE}), PNG) == ("image/png", CONTENT)


def test_json_and_an_upload_form_can_both_be_sent(server):
    schemas = {JSON: obj(["url"], url=STRING, title=STRING), MULTIPART: obj(f=FILE, title=STRING, options=STRING)}
    tool = offering(server, schemas)
    assert posted(server, tool, {"url": "u", "title": "t"}) == (JSON, b'{"url":"u","title":"t"}')
    assert form_of(server, tool, {"f": PNG, "title": "t"}) == [PNG_PART, ("title", None, None, b"t")]
    assert form_of(server, tool, {"f": "text"}) == [("f", "f", OCTETS, b"text")]
    assert form_of(server, tool, {"options": "o"}) == [("options", None, None, b"o")]
    assert "no 'url' beside a file" in refused(server, tool, {"body": {"f": PNG, "url": "u"}})
    assert "valid base64" in refused(server, tool, {"body": {"f": {"base64": "!"}}})
    generic = offering(server, schemas, mode="generic")
    assert parts(sent(server, generic, {"endpoint": "/u", "body": {"f": PNG}})) == [PNG_PART]


@pytest.mark.parametrize(
    ("field", "value"),
    [(STRING, "id-7"), (obj(base64=STRING, filename=STRING), PNG), (OBJECT, {"text": "a"})],
)
def test_json_keeps_its_own_field_of_a_files_name(server, field, value):
    tool = offering(server, {JSON: obj(f=field), MULTIPART: obj(f=FILE)})
    assert sent(server, tool, {"body": {"f": value}}).json == {"f": value}
    assert form_of(server, tool, {"f": {**PNG, "media_type": "image/png"}}) == [PNG_PART]


@pytest.mark.parametrize(
    ("schema", "file"),
    [
        (obj(f={"type": "array", "items": FILE}, tags=STRINGS), [PNG]),
        ({"allOf": [obj(f=FILE), obj(tags=STRINGS)]}, PNG),
        (obj(f={"type": "string", "contentMediaType": OCTETS}, tags=STRINGS), PNG),
    ],
)
@pytest.mark.parametrize("repeated", [True, False])
def test_one_schema_for_both_is_a_form_only_with_a_file(server, schema, file, repeated):
    tool = offering(server, {JSON: schema, MULTIPART: schema if repeated else {}})
    assert form_of(server, tool, {"f": file}) == [PNG_PART]
    assert posted(server, tool, {"tags": []}) == (JSON, b'{"tags":[]}')


def test_json_and_a_whole_file_can_both_be_sent(server):
    tool = offering(server, {JSON: obj(["text"], text=STRING), "image/png": FILE})
    assert posted(server, tool, {"text": "a"}) == (JSON, b'{"text":"a"}')
    assert posted(server, tool, PNG) == ("image/png", CONTENT)


def test_a_binary_type_with_an_objects_schema_takes_a_file(server):
    metadata = obj(name=STRING)
    tool = offering(server, {OCTETS: metadata})
    assert posted(server, tool, PNG) == (OCTETS, CONTENT)
    assert posted(server, tool, {"name": "a"}) == (OCTETS, b'{"name":"a"}')
    assert posted(server, offering(server, {OCTETS: metadata, "image/png": FILE}), "a") == (OCTETS, b"a")


@pytest.mark.parametrize(
    "schema", [{}, OBJECT, obj(f={}, note={}), obj(f={"type": "array", "items": {}}), obj(f={"anyOf": [{}, STRING]})]
)
def test_a_field_with_no_type_takes_a_file_or_anything_else(server, schema):
    tool = offering(server, {MULTIPART: schema})
    listed = "items" in str(schema)
    assert form_of(server, tool, {"f": [PNG] if listed else PNG, "note": {"text": "a"}, "n": "b"}) == [
        PNG_PART,
        ("note", None, JSON, b'{"text":"a"}'),
        ("n", None, None, b"b"),
    ]
    assert "base64" in tool.schema["properties"]["body"]["description"]


def test_a_list_that_only_its_encoding_calls_files(server):
    tool = offering(server, {MULTIPART: obj(f={"type": "array", "items": {}})}, {"f": {"contentType": "image/png"}})
    assert form_of(server, tool, {"f": [PNG, "a"]}) == [PNG_PART, ("f", "f", "image/png", b"a")]


def test_a_file_field_that_is_described_twice(server):
    tool = offering(server, {MULTIPART: {"allOf": [obj(f=FILE), obj(f={"description": "The file."})]}})
    assert form_of(server, tool, {"f": "a"}) == [("f", "f", OCTETS, b"a")]
    tool = offering(server, {MULTIPART: {"oneOf": [obj(f=FILE), obj(f=STRING)]}})
    assert form_of(server, tool, {"f": PNG}) == [PNG_PART]
    assert form_of(server, tool, {"f": "url"}) == [("f", None, None, b"url")]


@pytest.mark.parametrize("schema", [FILE, {"type": "object", "additionalProperties": FILE}])
def test_a_form_of_files_under_any_name(server, schema):
    tool = offering(server, {MULTIPART: schema})
    assert form_of(server, tool, {"f": PNG, "g": "a"}) == [PNG_PART, ("g", "g", OCTETS, b"a")]
    assert "name of its form field" in refused(server, tool, {"body": PNG})


def test_an_encoding_that_is_only_a_media_type(server):
    tool = offering(server, {MULTIPART: obj(f=FILE, g=FILE)}, {"f": "image/png", "g": True})
    assert form_of(server, tool, {"f": "a", "g": "b"}) == [("f", "f", "image/png", b"a"), ("g", "g", OCTETS, b"b")]
    assert posted(server, offering(server, {FORM: obj(a=STRING)}, {"a": "text/plain"}), {"a": "b"}) == (FORM, b"a=b")


@pytest.mark.parametrize(
    ("declared", "filename", "expected"),
    [
        (OCTETS, "a.png", OCTETS),
        ("image/jpeg, image/png", "a.png", "image/png"),
        ("image/*", "a.png", "image/png"),
        (None, "a.csv.gz", "application/gzip"),
        (None, "a.csv.xz", OCTETS),
    ],
)
def test_the_type_of_a_part(server, declared, filename, expected):
    tool = offering(server, {MULTIPART: obj(f=FILE)}, declared and {"f": {"contentType": declared}})
    assert form_of(server, tool, {"f": {**PNG, "filename": filename}}) == [("f", filename, expected, CONTENT)]


@pytest.mark.parametrize(
    ("media", "schema", "value", "expected"),
    [
        ("text/plain", STRING, "é", b"\xe9"),
        ("text/csv", FILE, {"text": "é"}, b"\xe9"),
        ("application/xml", obj(a=STRING), {"a": "é"}, b"<root><a>\xe9</a></root>"),
        (FORM, OBJECT, {"a": "é"}, b"a=%E9"),
    ],
)
def test_text_is_written_in_the_declared_charset(server, media, schema, value, expected):
    media += "; charset=iso-8859-1"
    assert posted(server, offering(server, {media: schema}), value) == (media, expected)


def test_text_that_the_charset_cannot_hold_is_refused(server):
    assert "iso-8859-1" in refused(server, offering(server, {"text/plain; charset=iso-8859-1": STRING}), {"body": "€"})


def test_a_multipart_type_keeps_its_parameters(server):
    tool = offering(server, {'multipart/related; boundary=x; type="application/dicom"': obj(f=FILE)})
    assert form_of(server, tool, {"f": PNG}) == [PNG_PART]
    assert server.last.headers["content-type"].startswith('multipart/related; type="application/dicom"; boundary=')


def test_swaggers_list_of_files_is_multipart_though_it_does_not_say_so(server):
    files = {"name": "f", "in": "formData", "type": "array", "items": {"type": "file"}}
    doc = {"swagger": "2.0", "paths": {"/u": {"post": {"operationId": "op", "parameters": [files]}}}}
    assert form_of(server, tools_of(server, doc)["op"], {"f": [PNG, PNG]}) == [PNG_PART, PNG_PART]


def test_an_object_in_an_xml_part_is_xml(server):
    note = {**obj(to=STRING), "xml": {"name": "note"}}
    tool = offering(server, {MULTIPART: obj(n=note)}, {"n": {"contentType": "application/xml"}})
    [(_, _, media_type, content)] = form_of(server, tool, {"n": {"to": "ann"}})
    assert media_type == "application/xml" and content.endswith(b"<note><to>ann</to></note>")


@pytest.mark.parametrize(
    ("name", "declared"), [("a.wav", "audio/wav"), ("a.tar.gz", "application/x-gzip"), ("a.jpeg", "image/jpg")]
)
def test_a_file_goes_under_the_documents_name_for_its_type(server, name, declared):
    tool = offering(server, {"video/mp4": FILE, declared: FILE})
    assert posted(server, tool, {**PNG, "filename": name}) == (declared, CONTENT)


def test_json_escapes_what_its_charset_cannot_hold(server):
    assert posted(server, offering(server, {f"{JSON}; charset=latin-1": STRING}), "東")[1] == rb'"\u6771"'
