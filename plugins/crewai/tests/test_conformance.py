from toolhaft.testing.conformance import Conformance


class TestCrewAI(Conformance):
    target = "crewai"
