from user_agent import Agent

from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestCamel(Conformance):
    target = "camel"


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
