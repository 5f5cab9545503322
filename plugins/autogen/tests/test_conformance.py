from toolhaft.testing.conformance import Conformance


class TestAutoGen(Conformance):
    target = "autogen"
