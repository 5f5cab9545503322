"""Promise 7: a value reads the same in every framework."""

from __future__ import annotations

import base64
from datetime import date
from typing import Any

import pytest

from toolhaft import Event, Executor, File, Image, ToolContext, ToolOutput, ToolSpec, tool
from toolhaft.testing.conformance.base import Harness, Outcome
from toolhaft.testing.script import ToolUse
from toolhaft.tools import media_label

_VALUES: list[tuple[Any, str]] = [
    ('Grüße, 世界: "quoted"\n<b>second</b> line', 'Grüße, 世界: "quoted"\n<b>second</b> line'),
    ('{"already":  "JSON"}', '{"already":  "JSON"}'),
    ({"ok": True, "note": None, "due": date(2030, 1, 2)}, '{"ok":true,"note":null,"due":"2030-01-02"}'),
    (["é", 1.5], '["é",1.5]'),
    (None, "null"),
    (False, "false"),
]
_PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
_MEDIA = {
    "images": Image(_PNG, "image/png"),
    "files": File(b"%PDF-1.4\n%%EOF\n", "application/pdf", "invoice.pdf"),
}


class ResultChecks(Harness):
    def _return(self, *values: Any) -> Outcome:
        @tool
        def fetch(index: int) -> Any:
            """Fetch a value."""
            return values[index]

        return self.play([ToolUse("fetch", {"index": index}) for index in range(len(values))], [fetch])

    def test_a_string_is_read_as_it_is_and_other_values_as_json(self) -> None:
        outcome = self._return(*(value for value, _ in _VALUES))
        self.assert_read(outcome.results, [text for _, text in _VALUES])

    def test_an_empty_result_is_read_as_empty(self) -> None:
        self.needs("empty_results")
        self.assert_read(self._return("").results, [""])

    @pytest.mark.parametrize("kind", _MEDIA)
    def test_media_arrive_natively_or_as_a_marked_placeholder(self, kind: str) -> None:
        part = _MEDIA[kind]
        last = self._return({"caption": "the scan", "scan": part}).requests[1]
        assert "the scan" in last.text
        assert f"[{part}]" in last.text
        assert part.base64 not in last.text
        self.needs(kind)
        assert [(each.media_type, each.data) for each in last.attachments] == [(part.media_type, part.base64)]
        if self.lifts_media:
            [lifted], [call] = last.messages[-1:], [call for message in last.messages for call in message.calls]
            assert (lifted.role, lifted.attachments) == ("user", last.attachments)
            assert media_label(call.name, call.id) in lifted.text

    def test_an_artifact_is_kept_from_the_model(self) -> None:
        outcome = self._return(ToolOutput("3 rows", artifact={"rows": "for-the-host-alone"}))
        self.assert_read(outcome.results, ["3 rows"])
        assert "for-the-host-alone" not in outcome.sent

    def test_progress_is_reported_and_kept_from_the_model(self) -> None:
        def export(arguments: dict[str, Any], ctx: ToolContext) -> str:
            ctx.progress("halfway there", 1, 2)
            return "exported"

        async def export_async(arguments: dict[str, Any], ctx: ToolContext) -> str:
            return export(arguments, ctx)

        schema = {"type": "object", "properties": {}}
        tools = [
            ToolSpec.from_schema(name=function.__name__, description="Export.", schema=schema, func=function)
            for function in (export, export_async)
        ]
        events: list[Event] = []
        outcome = self.play([ToolUse(spec.name) for spec in tools], tools, Executor(listeners=[events.append]))
        assert [event.data["message"] for event in events if event.type == "call.progress"] == ["halfway there"] * 2
        self.assert_read(outcome.results, ["exported"] * 2)
        assert "halfway there" not in outcome.sent
