"""LangChain's create_agent, with one import changed and the agent's name added."""

import sys

from toolhaft.guardian.langchain import agent_of, create_agent


def search_docs(query: str) -> list[str]:
    """Search the handbook."""
    return [f"Version 2 changed {query}."]


def build(model: str):
    return create_agent(model, tools=[search_docs], system_prompt="Answer from the handbook.", name="researcher")


if __name__ == "__main__":
    researcher = build(sys.argv[1])
    print("registered", agent_of(researcher).register())
    print(researcher.invoke({"messages": ["What changed in version 2?"]})["messages"][-1].text)
