import io
import itertools
import json
import sqlite3
from collections import UserString, namedtuple
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from ipaddress import ip_network
from pathlib import PurePosixPath
from typing import Any

import attrs
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pytest
import sqlalchemy
from pydantic import BaseModel, Field, SecretStr

from toolhaft import Executor, File, Image, ToolResult, ToolSpec, tool
from toolhaft.tools import json_form

JOIN = "select 1 as id, 'Atlas' as title, 2 as id"
JOINED = [{"id": 1, "title": "Atlas", "id (2)": 2}]


def run(value, **options):
    @tool(**options)
    def report():
        """Give the report."""
        return value

    return Executor().run_sync(report, {})


def sqlite_rows():
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.row_factory = sqlite3.Row
    return connection.execute(JOIN)


def sqlalchemy_rows():
    return sqlalchemy.create_engine("sqlite://").connect().execute(sqlalchemy.text(JOIN))


class DictRow(list):
    """A list that also has column names, as psycopg2's is."""

    def keys(self):
        return iter(["id", "title"])


class Summary(BaseModel):
    total: Any = Field(serialization_alias="sum")
    key: SecretStr = SecretStr("hunter2")


@dataclass
class Point:
    x: Any


SALES = {"town": ["Oslo", "Oslo", "Bodø"], "sum": [1.5, None, 2.0], "keys": [1, 2, 3]}
ROWS = [dict(zip(SALES, row, strict=True)) for row in zip(*SALES.values(), strict=True)]
VALUES = {
    "frame": (lambda: pd.DataFrame(SALES), ROWS),
    "nullable frame": (lambda: pd.DataFrame(SALES).convert_dtypes(), ROWS),
    "grouped": (lambda: pd.DataFrame(SALES).groupby("town")[["keys"]].max().head(1), [{"town": "Bodø", "keys": 3}]),
    "labelled rows": (lambda: pd.DataFrame({"n": [4]}, index=[2030]), [{"index": 2030, "n": 4}]),
    "repeated columns": (lambda: pd.DataFrame([[1, "Atlas", 2]], columns=["id", "title", "id"]), JOINED),
    "series": (lambda: pd.Series([4, 0]), [4, 0]),
    "counts": (lambda: pd.Series(SALES["town"]).value_counts(), {"Oslo": 2, "Bodø": 1}),
    "two levels": (lambda: pd.DataFrame(SALES).head(1).groupby(["town", "keys"]).size(), {"Oslo,1": 1}),
    "dates": (lambda: pd.to_datetime(["2031-05-02", None]), ["2031-05-02T00:00:00", None]),
    "missing": (lambda: [pd.NaT, pd.NA, np.datetime64("NaT", "s"), np.ma.masked], [None] * 4),
    "bins": (lambda: [pd.Period("2031-05"), pd.Interval(0, 5)], ["2031-05", "(0, 5]"]),
    "polars": (lambda: pl.DataFrame(SALES), ROWS),
    "polars series": (lambda: pl.Series([date(2031, 5, 2), None]), ["2031-05-02", None]),
    "scalars": (lambda: {np.int64(1): [np.False_, np.int8(3), np.float32(0.1)]}, {"1": [False, 3, 0.1]}),
    "matrix": (lambda: np.arange(2000).reshape(2, -1), [list(range(1000)), list(range(1000, 2000))]),
    "nanoseconds": (lambda: np.array(["2031-05-02"], "datetime64[ns]"), ["2031-05-02T00:00:00"]),
    "records": (lambda: np.array([(1, "a")], dtype=[("n", "i4"), ("s", "U1")]), [{"n": 1, "s": "a"}]),
    "sqlite rows": (lambda: sqlite_rows().fetchall(), JOINED),
    "sqlite cursor": (sqlite_rows, JOINED),
    "sqlalchemy rows": (lambda: sqlalchemy_rows().all(), JOINED),
    "sqlalchemy result": (sqlalchemy_rows, JOINED),
    "named tuple": (lambda: namedtuple("Row", "id price")(1, Decimal("1.10")), {"id": 1, "price": "1.10"}),
    "dict row": (lambda: DictRow([1, memoryview(b"hi")]), {"id": 1, "title": "aGk="}),
    "views": (lambda: [{"a": 1}.keys(), {"a": 1}.items(), range(2)], [["a"], [["a", 1]], [0, 1]]),
    "iterators": (lambda: {"n": map(int, "12")}, {"n": [1, 2]}),
    "model": (lambda: Summary(total=[np.int64(3), pd.NaT]), {"sum": [3, None], "key": "**********"}),
    "dataclass": (lambda: Point(np.True_), {"x": True}),
    "network": (lambda: ip_network("10.0.0.0/8"), "10.0.0.0/8"),
    "surrogates": (lambda: {"caf\udce9": Point("\ud83d")}, {"caf?": {"x": "?"}}),
}


@pytest.mark.parametrize(("make", "expected"), VALUES.values(), ids=VALUES)
def test_the_model_and_the_record_get_the_data(make, expected):
    result = run(make())
    assert result.ok and json.loads(result.text) == expected
    assert ToolResult.from_record(json.loads(json.dumps(result.to_record()))).value == expected
    assert json_form(make()) == expected


@pytest.mark.parametrize("name", ["sqlite cursor", "repeated columns", "sqlalchemy rows"])
def test_parts_can_be_picked_from_any_table(name):
    spec = ToolSpec.from_schema(name="rows", description="Rows.", schema={}, func=lambda arguments: VALUES[name][0]())
    assert Executor().run_sync(spec.replace(project=["title"]), {}).value == [{"title": "Atlas"}]


def test_the_host_keeps_the_object():
    frame = pd.DataFrame(SALES)
    assert run(frame).value is frame


@pytest.mark.parametrize("value", [object(), {"a": [print]}, Summary(total=object()), pl.LazyFrame(SALES)], ids=type)
def test_an_object_with_no_data_is_an_error(value):
    result = run(value)
    assert result.error.kind == "tool_error" and "has no data form" in result.text and "0x" not in result.text


@pytest.mark.parametrize(
    "make",
    [
        itertools.count,
        lambda: range(10**15),
        lambda: {"rows": (itertools.repeat("") for _ in itertools.count())},
        lambda: Summary(total=itertools.count()),
    ],
)
def test_an_endless_iterator_is_cut_and_marked(make):
    result = run(make(), max_result_chars=500)
    assert len(result.text) == 500 and result.text.endswith("[truncated: the result has more than 500 characters]")
    assert "[truncated: more items follow]" in json.dumps(result.to_record()["value"])


def picture(form, size=(30, 20)):
    buffer = io.BytesIO()
    PIL.Image.new("RGB", size).save(buffer, form)
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["png", "jpeg", "gif", "webp"])
def test_an_image_has_the_type_and_size_of_its_bytes(form):
    for image in (Image(picture(form)), File(picture(form), "image/jpg")):
        assert (image.media_type, image.pixel_size) == (f"image/{form}", (30, 20))
        assert run(image).parts == (image,)


@pytest.mark.parametrize("data", [picture("bmp"), picture("tiff"), b"<html>Not found</html>"], ids=len)
def test_bytes_of_another_type_are_not_taken_for_a_png(data):
    assert not Image(data).widely_accepted


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"", "is empty"), (picture("png", (1, 8001)), "8000 pixels"), (picture("png") + bytes(4_000_000), "3932160")],
    ids=["empty", "tall", "heavy"],
)
def test_an_image_that_providers_refuse_is_left_out(data, reason):
    result = run({"chart": Image(data), "total": 3})
    assert result.ok and not result.parts and "left out" in result.text and reason in result.text


@attrs.define
class Account:
    name: str
    token: str = attrs.field(repr=False)


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ([PurePosixPath("caf\udce9.txt"), UserString("tea")], ["caf?.txt", "tea"]),
        (pd.DataFrame({"n": [1], "c": pd.Categorical(["a"])}).dtypes, {"n": "int64", "c": "category"}),
        (pl.DataFrame({"n": [1]}).schema, {"n": "Int64"}),
        (pd.DataFrame({"k": ["a"], "v": [2]}).groupby("k").agg({"v": ["sum"]}), [{"k": "a", "v,sum": 2}]),
        (Account("ann", "secret"), {"name": "ann"}),
    ],
)
def test_paths_column_types_and_attrs_classes_are_data(value, data):
    assert json.loads(run(value).text) == data


@pytest.mark.parametrize(
    "file", [Image(b"Not Found"), Image(b"iVBORw0KGgoAAAANSUhEUg=="), File(b"<html>Sign in", "application/pdf")]
)
def test_text_in_the_place_of_an_image_or_a_pdf_is_not_sent_as_one(file):
    assert file.media_type == "text/plain" and not file.widely_accepted


def test_a_pdf_may_have_text_before_its_header():
    assert File(b"Notice: deprecated\n%PDF-1.7", "application/pdf").media_type == "application/pdf"
