from toolhaft import Executor, ToolContext, ToolSpec


class Endpoint:
    def __init__(self, name):
        self.name = name

    def call(self, arguments, ctx: ToolContext):
        return f"{self.name} for {ctx.user}"

    def allow(self, args):
        return self.name == "open"


def test_tools_that_share_a_method_each_keep_their_own_instance():
    specs = [
        ToolSpec.from_schema(name=each.name, description="", schema={}, func=each.call, guards=[each.allow])
        for each in (Endpoint("shut"), Endpoint("open"))
    ]
    shut, opened = (Executor().run_sync(spec, {}, ToolContext(user="ann")) for spec in specs)
    assert (shut.error.kind, opened.value) == ("blocked", "open for ann")
