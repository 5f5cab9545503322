"""MCP has no agent loop, so this is the smallest host: the SDK's client, between the model and our server."""

import asyncio
import json
import ssl

import httpx2
from mcp import Client, MCPError

from toolhaft.integrations.mcp import mcp_server
from toolhaft.testing import UserAgent

NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


async def answer(client, call):
    try:
        arguments = json.loads(call["function"]["arguments"] or "{}")
    except ValueError:
        call["function"]["arguments"] = "{}"  # providers refuse a history that holds anything but JSON
        return "The arguments are not JSON.", []
    try:
        text, *media = (await client.call_tool(call["function"]["name"], arguments)).content
    except MCPError as error:
        return json.dumps(error.error.data), []
    return text.text, [attachment(block) for block in media]


def attachment(block):
    if block.type == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{block.mime_type};base64,{block.data}"}}
    return {"type": "file", "file": {"file_data": f"data:{block.resource.mime_type};base64,{block.resource.blob}"}}


async def converse(server, run, prompt):
    messages = [{"role": "system", "content": run.system or ""}, {"role": "user", "content": prompt}]
    tls = True if run.model_url.startswith("https:") else NO_CERTIFICATES
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {run.api_key}"}, verify=tls, timeout=600)
    async with http, Client(server, mode="legacy") as client:
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.input_schema},
            }
            for t in (await client.list_tools()).tools
        ]
        for _ in range(run.max_turns):
            body = {"model": run.model, "messages": messages, "tools": tools}
            response = await http.post(f"{run.model_url}/chat/completions", json=body)
            reply = response.raise_for_status().json()["choices"][0]["message"]
            if not (calls := reply.get("tool_calls")):
                return reply["content"]
            answers = await asyncio.gather(*(answer(client, call) for call in calls))
            messages.append(reply)
            for call, (text, _) in zip(calls, answers, strict=True):
                messages.append({"role": "tool", "tool_call_id": call.get("id"), "content": text})
            if media := [part for _, parts in answers for part in parts]:
                messages.append({"role": "user", "content": media})
    raise run.out_of_turns()


class Agent(UserAgent):
    target = "mcp"

    def export(self):
        return mcp_server(self.run.registry, executor=self.run.executor)

    def forget_to_export(self, function):
        from mcp.server.mcpserver import MCPServer

        server = MCPServer("own")
        server.add_tool(function)
        return server

    def build(self, server):
        self.server = server

    async def ask(self, prompt):
        return await converse(self.server, self.run, prompt)
