from dataclasses import replace

from user_agent import Agent

from toolhaft.testing.conformance import Conformance, UserBuiltConformance
from toolhaft.testing.script import FRESH_ID


def numbered(calls):
    return [replace(call, id=f"call_{n}") if call.id == FRESH_ID else call for n, call in enumerate(calls)]


class ReadsObservations:
    def play(self, turns, *args, **kwargs):
        # The agent sorts a step's results by call id, so ids that rise keep them in the order of the calls.
        return super().play([numbered(turn) if isinstance(turn, list) else turn for turn in turns], *args, **kwargs)

    def read_results(self, request):
        results, calls = [], 1
        for message in request.messages[2:]:
            if message.role == "assistant":
                calls = max(message.text.count("'type': 'function'"), 1)
            else:
                results += message.text.removeprefix("Observation:\n").split("\n", calls - 1)
                calls = 1
        return results


class TestToolCallingAgent(ReadsObservations, Conformance):
    target = "smolagents"


class TestUserBuilt(ReadsObservations, UserBuiltConformance):
    agent = Agent
