from toolhaft.testing.conformance import Conformance


class TestSemanticKernel(Conformance):
    target = "semantic_kernel"
