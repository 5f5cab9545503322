import asyncio
import sys

import toolhaft
from toolhaft.plugins import call_hook, list_plugins

assert "every" in [plugin.name for plugin in list_plugins()]
assert "every_hook" not in sys.modules

registry = toolhaft.load_tools("every://tools")
[who] = toolhaft.export_tools(registry, "every")
assert who({}, {"who": "ann"}).value == "ann"
assert toolhaft.bind_context("every", {"who": "bob"}).user == "bob"
assert toolhaft.bind_approval("every", "port") == ("gate", "port")
assert toolhaft.compile_flow("flow", "every", size=2) == ("graph", "flow", {"size": 2})
run = toolhaft.AgentRun(registry=registry, prompt="hi", model="any")
assert asyncio.run(toolhaft.run_agent("every", run)) == "answer to hi"
assert call_hook("every", "message_format") == "format"
assert call_hook("every", "describe_agent", agent="agent") == ("definition", "agent")
assert toolhaft.open_store("every://its.db").database.name.endswith("its.db")
assert "langgraph" not in sys.modules
