from toolhaft.testing.conformance import Conformance


class TestHaystack(Conformance):
    target = "haystack"
