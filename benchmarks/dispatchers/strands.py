"""Strands' dispatcher is its tool executor, which fires the hooks and middleware around each call."""

from strands import Agent
from strands.models.openai import OpenAIModel
from strands.tools.executors import ConcurrentToolExecutor

USE = {"toolUseId": "call_1", "name": "add", "input": {"a": 1, "b": 2}}
MESSAGES = [
    {"role": "user", "content": [{"text": "Add."}], "tracking_id": "1"},
    {"role": "assistant", "content": [{"toolUse": USE}], "tracking_id": "2"},
]


def dispatching(tools):
    model = OpenAIModel(client_args={"base_url": "http://127.0.0.1:9/v1", "api_key": "unused"}, model_id="unused")
    agent = Agent(model=model, tools=tools, messages=MESSAGES, callback_handler=None)

    async def dispatch():
        results = []
        async for _ in ConcurrentToolExecutor._stream(agent, USE, results, {}):
            pass
        return results[0]["content"]

    return dispatch
