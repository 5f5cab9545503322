"""Agent loops on the official SDKs, as a program with no framework would write them."""

import asyncio
import ssl
from uuid import uuid4

import anthropic
import openai
from google import genai

from toolhaft import IntegrationBase, ToolContext, default_executor
from toolhaft.execution import Journal, assistant_messages

# The default context loads every root certificate, once for each client.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def certificates_for(run):
    return NO_CERTIFICATES if run.model_url.startswith("http://") else ssl.create_default_context()


def connect(sdk, client_class, run, url):
    http_client = sdk.DefaultAsyncHttpxClient(verify=certificates_for(run))
    return client_class(base_url=url, api_key=run.api_key, http_client=http_client)


class Loop(IntegrationBase):
    """`ask` gives the model's reply and its text."""

    dialect: str

    async def run_agent(self, run):
        return await self.advance(run, self.new_state(run))

    def new_state(self, run):
        system = [self.from_user(run.system) | {"role": "system"}] if run.system else []
        return {"run_id": uuid4().hex, "messages": [*system, self.from_user(run.prompt)], "held": None}

    def from_user(self, text):
        return {"role": "user", "content": text}

    async def advance(self, run, state, pause=False):
        """Give the answer, or None after leaving a reply that waits for approval in `state`."""
        executor = run.executor or default_executor()
        registry = run.registry.for_target(self.dialect)
        reply, text = state["held"], ""
        for _ in range(run.max_turns):
            if reply is None:
                reply, text = await self.ask(run, self.to_send(run, state), registry.definitions(self.dialect))
                state["messages"] += self.said(reply)
            ctx = ToolContext(run_id=state["run_id"], journal=Journal(state["run_id"]) if pause else None)
            results = await self.run_calls(executor, registry, reply, ctx)
            if pause and any(each.run_id == ctx.run_id for each in await executor.store.apending()):
                await asyncio.to_thread(ctx.journal.save)
                whole = reply if isinstance(reply, dict) else reply.model_dump(mode="json", exclude_none=True)
                state |= {"held": whole, "results": results}
                return None
            if not results:
                return text
            state["messages"] += results
            reply = None
        raise RuntimeError("too many turns")

    async def write_again(self, run, state):
        state["messages"] += [*state["results"], self.from_user(run.prompt)]
        return await self.advance(run, state | {"held": None})

    def said(self, reply):
        return assistant_messages(reply, self.dialect)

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
        async with connect(openai, openai.AsyncOpenAI, run, run.model_url) as client:
            reply = await client.chat.completions.create(
                model=run.model, messages=messages, tools=tools, stream=run.stream
            )
            if run.stream:
                state = openai.lib.streaming.chat.ChatCompletionStreamState()
                async for chunk in reply:
                    state.handle_chunk(chunk)
                reply = state.current_completion_snapshot
        return reply, reply.choices[0].message.content


class ResponsesLoop(Loop):
    dialect = "openai_responses"

    async def ask(self, run, messages, tools):
        async with connect(openai, openai.AsyncOpenAI, run, run.model_url) as client:
            reply = await client.responses.create(model=run.model, input=messages, tools=tools, stream=run.stream)
            if run.stream:
                reply = [event async for event in reply][-1].response
        return reply, reply.output_text


class AnthropicLoop(Loop):
    dialect = "anthropic"

    async def ask(self, run, messages, tools):
        options = {"model": run.model, "max_tokens": 1024, "tools": tools, "messages": messages}
        if messages[0]["role"] == "system":
            options |= {"system": messages[0]["content"], "messages": messages[1:]}
        async with connect(anthropic, anthropic.AsyncAnthropic, run, run.model_url.removesuffix("/v1")) as client:
            if run.stream:
                async with client.messages.stream(**options) as events:
                    reply = await events.get_final_message()
            else:
                reply = await client.messages.create(**options)
        return reply, "".join(block.text for block in reply.content if block.type == "text")


class GeminiLoop(Loop):
    dialect = "gemini"

    def from_user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    async def ask(self, run, messages, tools):
        config = {"tools": [{"function_declarations": tools}], "system_instruction": run.system}
        options = {"model": run.model, "contents": messages[bool(run.system) :], "config": config}
        verified = {"verify": certificates_for(run), "ssl": certificates_for(run)}
        http = {
            "base_url": run.model_url.removesuffix("/v1"),
            "client_args": {"verify": verified["verify"]},
            "async_client_args": verified,
        }
        async with genai.Client(api_key=run.api_key, vertexai=False, http_options=http).aio as client:
            if run.stream:
                reply = chunks = [chunk async for chunk in await client.models.generate_content_stream(**options)]
            else:
                chunks = [reply := await client.models.generate_content(**options)]
        return reply, "".join(part.text or "" for chunk in chunks for part in chunk.parts or ())


LOOPS = {loop.dialect: loop for loop in (ChatLoop(), ResponsesLoop(), AnthropicLoop(), GeminiLoop())}
