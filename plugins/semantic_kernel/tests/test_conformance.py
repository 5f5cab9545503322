from user_agent import Agent

from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance


class TestSemanticKernel(Conformance):
    target = "semantic_kernel"
    lifts_media = True


class TestUserBuilt(UserBuiltConformance):
    agent = Agent


class TestGoverned(GovernedConformance):
    agent = Agent
