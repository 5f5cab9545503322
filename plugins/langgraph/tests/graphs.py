"""Small graphs and recording tools that the tests share."""

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from toolhaft import tool

THREAD = {"configurable": {"thread_id": "t"}}


class Shop:
    def __init__(self):
        self.ran = []

    @tool
    def lookup(self, order: str) -> str:
        self.ran.append(f"lookup {order}")
        return f"{order} shipped"

    @tool(confirm=lambda args: args.amount > 100)
    async def refund(self, amount: int) -> str:
        self.ran.append(f"refund {amount}")
        return f"refunded {amount}"

    @property
    def tools(self):
        return [self.lookup, self.refund]


def graph_of(node, state=MessagesState):
    return StateGraph(state).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())


def asking(*calls):
    """A state whose last message makes these calls: a number is a refund, and text a lookup."""
    made = [("refund", {"amount": each}) if isinstance(each, int) else ("lookup", {"order": each}) for each in calls]
    calls = [{"id": f"c{index}", "name": name, "args": args} for index, (name, args) in enumerate(made)]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def results(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]
