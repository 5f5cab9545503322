"""The guardian from end to end, with no provider key: python examples/guardian/demo.py

The proxy, the signatures and LangChain are real. Only the model is scripted.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import httpx2
from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.chat_models import init_chat_model
from pydantic import BaseModel
from researcher import build, search_docs

import toolhaft.guardian as ga
from toolhaft.guardian.langchain import agent_of, create_agent
from toolhaft.testing import ScriptedModel, ToolUse

COMMAND = [sys.executable, "-m", "toolhaft.cli", "guardian"]
MODELS = {"openai:gpt-4.1": "openai:gpt-4.1-mini", "anthropic:claude-sonnet-4-6": "anthropic:claude-haiku-4-5"}
PROXY_KEY = "known-only-to-the-proxy"


class Answer(BaseModel):
    """An answer and its sources."""

    summary: str
    sources: list[str]


def script(request):
    offered = [tool.name for tool in request.tools]
    if "Answer" in offered:
        return ToolUse("Answer", {"summary": "Search is faster.", "sources": ["handbook"]})
    if "search_docs" in offered and not request.results:
        return ToolUse("search_docs", {"query": "search"})
    return "Version 2 made search faster."


def guardian(*arguments):
    print("\n$ toolhaft guardian", *arguments, flush=True)
    subprocess.run([*COMMAND, *arguments], check=True)


@contextmanager
def proxy(upstream):
    command = [*COMMAND, "proxy", "--port", "0", "--openai-url", upstream, "--anthropic-url", upstream]
    keys = {"OPENAI_API_KEY": PROXY_KEY, "ANTHROPIC_API_KEY": PROXY_KEY}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | keys) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def run_agents(model, small_model):
    print(f"\n{model}")
    researcher = build(model)
    print("  registered:", agent_of(researcher).register())
    print("  with a tool:", researcher.invoke({"messages": ["What changed?"]})["messages"][-1].text)

    summaries = SummarizationMiddleware(small_model, trigger=("messages", 3), keep=("messages", 2))
    summarising = create_agent(model, [search_docs], middleware=[summaries], name="researcher")
    summarising.invoke({"messages": ["What changed?"]})
    models = agent_of(summarising).definition.document("researcher")["models"]
    print("  with a summariser:", ", ".join(each["model"] for each in models))

    structured = create_agent(model, response_format=ToolStrategy(Answer), name="researcher")
    print("  structured:", structured.invoke({"messages": ["What changed?"]})["structured_response"])
    return researcher


def show_refusals(url, researcher):
    print("\nRefusals")
    unsigned = httpx2.post(f"{url}/v1/chat/completions", json={"model": "gpt-4.1"}, trust_env=False)
    print("  an unsigned request:", unsigned.json()["error"]["message"])
    undescribed = agent_of(researcher).httpx_client().post("/v1/chat/completions", json={"model": "gpt-5"})
    print("  another model:", undescribed.json()["error"]["message"])
    unrouted = init_chat_model("openai:gpt-4.1")

    def translate(text: str) -> str:
        """Translate a text."""
        return unrouted.invoke(text).text

    try:
        create_agent("openai:gpt-4.1", [translate], name="researcher")
    except ga.CannotRoute as error:
        print("  a tool with its own model:", error)
    guardian("agent", "revoke", "researcher")
    try:
        researcher.invoke({"messages": ["Still there?"]})
    except ga.ProxyRefused as error:
        print(error)


def main():
    with tempfile.TemporaryDirectory() as home, ScriptedModel(script) as model:
        # Every client is aimed at the scripted model, so a call that missed the proxy would be counted below.
        aims = {"OPENAI_BASE_URL": model.url, "ANTHROPIC_BASE_URL": model.url.removesuffix("/v1")}
        os.environ.update(aims, TOOLHAFT_HOME=home, LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
        os.environ.update(OPENAI_API_KEY="unused", ANTHROPIC_API_KEY="unused")
        guardian("agent", "add", "researcher")
        with proxy(model.url) as url:
            os.environ["TOOLHAFT_GUARDIAN_URL"] = url
            researchers = [run_agents(*pair) for pair in MODELS.items()]
            show_refusals(url, researchers[0])
        guardian("log")
        guardian("log", "verify")
        proxied = sum(any(PROXY_KEY in value for value in each.headers.values()) for each in model.requests)
        print(f"\n{proxied} of the {len(model.requests)} requests that reached the model came through the proxy.")
        return proxied != len(model.requests)


if __name__ == "__main__":
    sys.exit(main())
