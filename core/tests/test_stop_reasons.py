from enum import Enum
from types import SimpleNamespace

import pytest

from toolhaft.execution import arguments_in, checked_object, stop_reason_of, void_reason

Finish = Enum("Finish", ["MAX_TOKENS"])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"choices": [{"finish_reason": "length"}]}, "length"),
        ({"choices": []}, None),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "max_output_tokens"),
        ({"type": "response.failed", "response": {"status": "failed", "incomplete_details": None}}, "failed"),
        (SimpleNamespace(delta=SimpleNamespace(stop_reason="refusal")), "refusal"),
        (SimpleNamespace(delta="some text"), None),
        (SimpleNamespace(candidates=[SimpleNamespace(finish_reason=Finish.MAX_TOKENS)]), "MAX_TOKENS"),
        ({"messageStop": {"stopReason": "max_tokens"}}, "max_tokens"),
        (None, None),
    ],
)
def test_each_providers_stop_reason_is_found(reply, reason):
    assert stop_reason_of(reply) == reason


@pytest.mark.parametrize(
    ("text", "arguments"),
    [('```json\n{"a": {"b": 1}}\n```\nObservation:', {"a": {"b": 1}}), ('{"a": {"b": 1}', None), ("None", None)],
)
def test_only_a_whole_object_is_read_from_text(text, arguments):
    assert arguments_in(text) == arguments


def test_json_that_is_no_object_is_refused():
    assert [bool(void_reason(checked_object(text))) for text in ("[]", "null", " {}", "")] == [True, True, False, False]
