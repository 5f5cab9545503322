from user_agent import Agent

from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestCamel(Conformance):
    target = "camel"
    lifts_media = True


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
