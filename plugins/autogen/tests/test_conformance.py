from user_agent import Agent

from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestAutoGen(Conformance):
    target = "autogen"


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
