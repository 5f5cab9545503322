import json

import openai
import pytest

from toolhaft.errors import ConfigError
from toolhaft.testing import ScriptedModel

TURNS = [{"tool": "find", "arguments": {"city": "Zürich"}}, [{"tool": "a"}, {"tool": "b"}], "Done."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("document", [TURNS, {"version": 1, "turns": TURNS}])
def test_a_script_file_is_played(tmp_path, document, encoding):
    path = tmp_path / "script.json"
    path.write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    with ScriptedModel.from_file(path) as model:
        api = openai.OpenAI(base_url=model.url, api_key="unused").responses
        first, second, third = (api.create(model="m", input="Hello") for _ in TURNS)
    assert json.loads(first.output[0].arguments) == {"city": "Zürich"}
    assert [call.name for call in second.output] == ["a", "b"]
    assert third.output_text == "Done."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('["Hi",]', "is not JSON.*line 1"),
        ("[]", "needs a list of turns"),
        ('{"version": 2, "turns": ["Hi"]}', "version 2"),
        ('{"steps": ["Hi"]}', "unknown key 'steps'"),
        ('["Hi", 5]', "turn 2 must be text"),
        ('[{"name": "refund"}]', "turn 1 must be a call"),
        ('[[{"tool": "a"}, {"tool": "b", "args": {}}]]', "turn 1, call 2 has the unknown key 'args'"),
        ('[{"tool": "a", "arguments": [1]}]', '"arguments" must be an object'),
        ('[{"tool": "a", "id": 1}]', '"id" must be text'),
    ],
)
def test_a_bad_script_names_its_fault(tmp_path, text, message):
    path = tmp_path / "script.json"
    path.write_text(text)
    with pytest.raises(ConfigError, match=message):
        ScriptedModel.from_file(path)


def test_a_missing_script_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot read the script .*absent\.json"):
        ScriptedModel.from_file(tmp_path / "absent.json")
