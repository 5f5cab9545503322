"""Models, tools and shorthands for the tests."""

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

import toolhaft.guardian as ga
from toolhaft.guardian.langchain import agent_of, create_agent

ASK = {"messages": [{"role": "user", "content": "What changed?"}]}
LOOKS_LIKE_A_KEY = "sk-proj-" + "A1b2" * 8


def gpt(name="gpt-4.1", **settings):
    return ChatOpenAI(model=name, **settings)


def claude(name="claude-sonnet-4-6", **settings):
    return ChatAnthropic(model=name, **settings)


def bound(model, name="helper"):
    return ga.Guardian().agent(name, model=model).bind(model)


def search_docs(query: str, limit: int = 3) -> list[str]:
    """Search the handbook."""
    return [f"found {query}"]


def publish(summary: str) -> str:
    """Publish a summary."""
    return "published"


class Answer(BaseModel):
    """An answer and its sources."""

    summary: str
    sources: list[str]


def make(model=None, tools=(), **options):
    return create_agent(model or gpt(), tools, **{"name": "researcher", **options})


def document(graph):
    agent = agent_of(graph)
    return agent.definition.document(agent.name)


def describe(*arguments, **options):
    return document(make(*arguments, **options))


def identity(*arguments, **options):
    return agent_of(make(*arguments, **options)).id


def answer(graph, question=ASK):
    return graph.invoke(question)["messages"][-1].text


def tool_holding(value):
    def lookup(query: str) -> str:
        """Look something up."""
        return str(value)

    return lookup
