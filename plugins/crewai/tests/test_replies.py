import pytest
from test_crew import crew_of, llm_of

from toolhaft import tool
from toolhaft.integrations.crewai import crewai_tools
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Delete what is in a folder."""
    return f"purged {folder}"


@pytest.mark.parametrize(
    ("written", "stop"),
    [
        ('{"folder": "/data/tm', "token_limit"),
        ('{"fol', None),
        ('{"folder": "/b"}', "discarded"),
        ('{"foldr": "/b"}', None),
    ],
    ids=["cut", "mendable", "discarded", "misspelled"],
)
def test_a_call_written_as_text_runs_only_as_it_was_written(written, stop):
    action = "Thought: go\nAction: purge\nAction Input: "
    turns = [Reply(action + written, stop=stop), action + '{"folder": "/b"}', "Thought: done\nFinal Answer: Done."]
    with ScriptedModel(turns) as model:
        llm = llm_of(model)
        llm.supports_function_calling = lambda: False
        crew_of(llm, crewai_tools([purge])).kickoff()
    assert '"kind": "invalid_arguments"' in model.requests[1].text
    assert "purged" not in model.requests[1].text
    assert "purged /b" in model.requests[2].text


def test_a_tool_that_only_the_task_holds_is_checked_too():
    with ScriptedModel([Reply(calls=[ToolUse("purge")], stop="token_limit"), "{results}"]) as model:
        crew = crew_of(llm_of(model), [])
        crew.tasks[0].tools = crewai_tools([purge])
        assert '"kind": "invalid_arguments"' in crew.kickoff().raw
