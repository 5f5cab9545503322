from user_agent import Agent

from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestDSPy(Conformance):
    target = "dspy"


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
