from toolhaft.testing.conformance import Conformance


class TestDSPy(Conformance):
    target = "dspy"
