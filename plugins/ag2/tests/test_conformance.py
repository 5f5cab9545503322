from uuid import UUID

from ag2 import MemoryStream
from ag2.events._serialization import deserialize_value, serialize_value

from toolhaft.execution import block_on
from toolhaft.integrations.ag2 import resume_run
from toolhaft.integrations.ag2.integration import build_agent
from toolhaft.testing.conformance import Conformance


class TestAG2(Conformance):
    target = "ag2"

    async def start(self, run):
        stream = MemoryStream()
        await build_agent(run).ask(run.prompt, stream=stream)
        # In the form that AG2's own persistent streams use.
        return {"id": str(stream.id), "events": [serialize_value(each) for each in await stream.history.get_events()]}

    def resume(self, run, state):
        # AG2 keeps one asyncio lock for each stream id, so the threads of a process must share a loop.
        return block_on(self._resume(run, state))

    async def _resume(self, run, state):
        stream = MemoryStream(id=UUID(state["id"]))
        await stream.history.replace([deserialize_value(each) for each in state["events"]])
        return (await resume_run(build_agent(run), stream)).body
