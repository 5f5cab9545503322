from toolhaft.testing.conformance import Conformance


class TestCamel(Conformance):
    target = "camel"
