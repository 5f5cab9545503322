from user_agent import Agent

from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestCrewAI(Conformance):
    target = "crewai"


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
