from toolhaft.schema import null_reader


def test_null_means_left_out_only_for_an_optional_property():
    inner = {"type": "object", "properties": {"size": {"type": "integer"}}}
    properties = {"page": inner, "limit": {"type": "integer"}, "note": {"type": ["string", "null"]}}
    read = null_reader({"type": "object", "properties": properties, "required": ["note"]})
    assert read({"page": {"size": None}, "limit": None, "note": None}) == {"page": {}, "note": None}
