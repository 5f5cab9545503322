from user_agent import Agent

from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance


class TestHaystack(Conformance):
    target = "haystack"
    lifts_media = True


class TestUserBuilt(UserBuiltConformance):
    agent = Agent


class TestGoverned(GovernedConformance):
    agent = Agent
