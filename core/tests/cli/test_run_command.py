import os
from pathlib import Path
from unittest.mock import patch

import pytest

RECORDER = """
from toolhaft import hookimpl

runs = []

@hookimpl
async def run_agent(run):
    runs.append(run)
    print("framework chatter")
    if run.prompt == "fail":
        raise ExceptionGroup("loop", [ConnectionError(f"bad key {run.api_key}\\nsecond line")])
    result = await run.executor.run(run.registry["refund"], {"order_id": "A1", "amount": 250})
    return result.text + "\\x1b[2J"
"""
LOCAL = ("--model", "small", "--model-url", "http://127.0.0.1:9/v1")


@pytest.fixture
def run(toolhaft, install):
    install("recorder", RECORDER, groups=["toolhaft"])
    with patch.dict(os.environ):
        yield lambda *options, prompt="hi", **keywords: toolhaft(
            "run", "tools.py", prompt, "--framework", "recorder", *options, **keywords
        )


def last_run():
    return __import__("recorder").runs[-1]


def test_only_the_answer_goes_to_standard_output(run):
    ran = run(*LOCAL, "--max-turns", "3", "--system", "Be brief.", typed="y\n")
    assert ran[:2] == (0, "refunded 250.0\\u001b[2J\n")
    assert "Approval needed: refund" in ran.err
    assert 'refund {"order_id": "A1", "amount": 250.0} -> refunded 250.0' in ran.err
    assert (last_run().max_turns, last_run().system, last_run().model) == (3, "Be brief.", "small")


def test_a_script_is_announced_and_never_gets_the_real_key(run):
    os.environ["OPENAI_API_KEY"] = "sk-not-a-real-key"
    Path("script.json").write_text('["Hello."]')
    assert "The model is scripted" in run("--script", "script.json").err
    assert last_run().model_url.startswith("http://127.0.0.1:")
    assert last_run().api_key == "unused"


def test_a_failed_run_is_one_line_without_the_key(run):
    os.environ["OPENAI_API_KEY"] = "sk-not-a-real-key"
    error = run(*LOCAL, "--model-key", "OPENAI_API_KEY", prompt="fail").error
    assert error == "error: the recorder run failed: ConnectionError: bad key [the key] second line"


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ((), "sk-for-openai"),
        (("--model-url", "https://api.openai.com/v1"), "sk-for-openai"),
        (("--model-url", "http://api.openai.com/v1"), "unused"),
        (("--model-url", "https://api.openai.com.example/v1"), "unused"),
        (("--model-url", "http://127.0.0.1:9/v1"), "unused"),
        (("--model-url", "http://127.0.0.1:9/v1", "--model-key", "OTHER_KEY"), "for-another"),
    ],
)
def test_openais_key_goes_only_to_openai(run, monkeypatch, options, key):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    monkeypatch.setenv("OTHER_KEY", "for-another")
    ran = run("--model", "m", *options)
    assert last_run().api_key == key
    assert ("--model-key" in ran.err) == (key == "unused")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "either --model"),
        (("--model", "m", "--script", "s.json"), "either --model"),
        (("--model", "m"), "OPENAI_API_KEY"),
        ((*LOCAL, "--model-key", "NOT_SET"), "environment variable that is set"),
        (("--model", "m", "--model-url", "localhost:8000"), "http://"),
        (("--script", "missing.json"), "missing.json"),
        ((*LOCAL, "--max-turns", "0"), "--max-turns"),
        ((*LOCAL, "--framework", "nonesuch"), "no plugin named 'nonesuch'"),
    ],
)
def test_bad_options_give_one_line(run, options, cause):
    assert cause in run(*options).error


def test_several_sources_with_the_caller_and_the_prompt(run):
    Path("more.py").write_text("from toolhaft import tool\n@tool\ndef ping() -> str: ...\n")
    caller = ("--user", "ann", "--tenant", "acme", "--role", "a", "--role", "b")
    assert run("Say hi.", *LOCAL, *caller, prompt="more.py").code == 0
    assert last_run().registry.names == ["refund", "say", "crash", "ping"]
    ctx = last_run().executor.host_context()
    assert (ctx.user, ctx.tenant, ctx.roles, ctx.prompt) == ("ann", "acme", ("a", "b"), "Say hi.")


def test_two_sources_cannot_share_a_name(run):
    Path("more.py").write_text("from toolhaft import tool\n@tool\ndef say() -> str: ...\n")
    assert "two tools are named 'say'" in run("Say hi.", *LOCAL, prompt="more.py").error


def test_a_policy_needs_its_distribution(run):
    assert "plugins/policy" in run(*LOCAL, "--policy", "policy.yaml").error
