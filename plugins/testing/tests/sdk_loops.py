"""Agent loops on the official SDKs, as a program with no framework would write them."""

import asyncio
import ssl
from uuid import uuid4

import anthropic
import openai

from toolhaft import IntegrationBase, ToolContext, default_executor
from toolhaft.execution import Journal
from toolhaft.testing.conformance import Conformance

# The default context loads every root certificate, once for each client.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def connect(sdk, client_class, run):
    http_client = sdk.DefaultAsyncHttpxClient(verify=NO_CERTIFICATES)
    return client_class(base_url=run.model_url, api_key=run.api_key, http_client=http_client)


class Loop(IntegrationBase):
    """`ask` gives the model's reply, the messages that record it, and its text."""

    dialect: str

    async def run_agent(self, run):
        return await self.advance(run, self.new_state(run))

    def new_state(self, run):
        system = [{"role": "system", "content": run.system}] if run.system else []
        return {"run_id": uuid4().hex, "messages": [*system, {"role": "user", "content": run.prompt}], "held": None}

    async def advance(self, run, state, pause=False):
        """Give the answer, or None after leaving a reply that waits for approval in `state`."""
        executor = run.executor or default_executor()
        registry = run.registry.for_target(self.dialect)
        reply, text = state["held"], ""
        for _ in range(run.max_turns):
            if reply is None:
                reply, said, text = await self.ask(run, self.to_send(run, state), registry.definitions(self.dialect))
                state["messages"] += said
            ctx = ToolContext(run_id=state["run_id"], journal=Journal(state["run_id"]) if pause else None)
            results = await self.run_calls(executor, registry, reply, ctx)
            if pause and any(each.run_id == ctx.run_id for each in await executor.store.apending()):
                await asyncio.to_thread(ctx.journal.save)
                state["held"] = reply if isinstance(reply, dict) else reply.to_dict()
                return None
            if not results:
                return text
            state["messages"] += results
            reply = None
        raise RuntimeError("too many turns")

    async def run_calls(self, executor, registry, reply, ctx):
        return await executor.run_calls(registry, reply, self.dialect, ctx)

    def to_send(self, run, state):
        if run.compression is None:
            return state["messages"]
        from toolhaft.compression import compress

        return compress(state["messages"], run.compression, format=self.dialect)


class ChatLoop(Loop):
    dialect = "openai_chat"

    async def ask(self, run, messages, tools):
        async with connect(openai, openai.AsyncOpenAI, run) as client:
            reply = await client.chat.completions.create(
                model=run.model, messages=messages, tools=tools, stream=run.stream
            )
            if run.stream:
                state = openai.lib.streaming.chat.ChatCompletionStreamState()
                async for chunk in reply:
                    state.handle_chunk(chunk)
                reply = state.get_final_completion()
        message = reply.choices[0].message
        return reply, [message.model_dump(exclude_none=True, warnings=False)], message.content


class ResponsesLoop(Loop):
    dialect = "openai_responses"

    async def ask(self, run, messages, tools):
        async with connect(openai, openai.AsyncOpenAI, run) as client:
            reply = await client.responses.create(model=run.model, input=messages, tools=tools, stream=run.stream)
            if run.stream:
                reply = [event async for event in reply][-1].response
        return reply, [item.to_dict(warnings=False) for item in reply.output], reply.output_text


class AnthropicLoop(Loop):
    dialect = "anthropic"

    async def ask(self, run, messages, tools):
        options = {"model": run.model, "max_tokens": 100, "tools": tools, "messages": messages}
        if messages[0]["role"] == "system":
            options |= {"system": messages[0]["content"], "messages": messages[1:]}
        async with connect(anthropic, anthropic.AsyncAnthropic, run) as client:
            if run.stream:
                async with client.messages.stream(**options) as events:
                    reply = await events.get_final_message()
            else:
                reply = await client.messages.create(**options)
        blocks = [block.to_dict(warnings=False) for block in reply.content]
        return reply, [{"role": "assistant", "content": blocks}], "".join(block.get("text", "") for block in blocks)


class LoopConformance(Conformance):
    loop: Loop

    async def start(self, run):
        state = self.loop.new_state(run)
        await self.loop.advance(run, state, pause=True)
        return state

    async def resume(self, run, state):
        return await self.loop.advance(run, state, pause=True)
