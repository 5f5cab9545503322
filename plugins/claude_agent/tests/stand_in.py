"""Plays Claude Code's side of the SDK's control protocol, so that the bundled program is never started."""

import asyncio
import itertools
import json
import ssl

import httpx2
from claude_agent_sdk import Transport

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "stand-in", "version": "1"}}
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class StandIn(Transport):
    """A test sends single requests with its methods. A prompt starts an agent loop on the options' endpoint."""

    def __init__(self, options):
        self.options = options
        self._to_sdk, self._answers, self._ids = asyncio.Queue(), {}, itertools.count()
        self._hooks, self._started, self._turn = {}, set(), None

    async def connect(self):
        pass

    async def end_input(self):
        pass

    def is_ready(self):
        return True

    async def close(self):
        self._to_sdk.put_nowait(None)

    async def read_messages(self):
        while message := await self._to_sdk.get():
            yield message

    async def write(self, data):
        message = json.loads(data)
        if message["type"] == "control_request":
            self._hooks = message["request"].get("hooks") or self._hooks
            response = {"subtype": "success", "request_id": message["request_id"], "response": {}}
            self._to_sdk.put_nowait({"type": "control_response", "response": response})
        elif message["type"] == "control_response":
            self._answers.pop(message["response"]["request_id"]).set_result(message["response"])
        else:
            self._turn = asyncio.create_task(self._answer(message["message"]["content"]))

    async def _control(self, subtype, **request):
        request_id = f"stand_in_{next(self._ids)}"
        answer = self._answers[request_id] = asyncio.get_running_loop().create_future()
        request["subtype"] = subtype
        self._to_sdk.put_nowait({"type": "control_request", "request_id": request_id, "request": request})
        assert (await answer)["subtype"] == "success", answer.result()
        return answer.result()["response"]

    async def _mcp(self, server, method, params):
        if server not in self._started:
            self._started.add(server)
            await self._mcp(server, "initialize", HELLO)
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return (await self._control("mcp_message", server_name=server, message=message))["mcp_response"]["result"]

    async def permission(self, name, arguments, use_id):
        return await self._control("can_use_tool", tool_name=name, input=arguments, tool_use_id=use_id)

    async def call(self, name, arguments, use_id):
        _, server, tool = name.split("__", 2)
        meta = {"_meta": {"claudecode/toolUseId": use_id}} if use_id else {}
        return await self._mcp(server, "tools/call", {"name": tool, "arguments": arguments, **meta})

    def report(self, blocks, stop_reason):
        reply = {"role": "assistant", "model": "any", "content": blocks, "stop_reason": stop_reason}
        self._to_sdk.put_nowait({"type": "assistant", "message": reply})

    async def fire(self, event):
        for matcher in self._hooks.get(event, ()):
            for callback in matcher["hookCallbackIds"]:
                await self._control("hook_callback", callback_id=callback, input={"hook_event_name": event})

    async def _answer(self, prompt):
        try:
            await self.fire("UserPromptSubmit")
            outcome = await self._agent_loop(prompt)
            await self.fire("Stop")
        except Exception as error:
            outcome = {"subtype": "error_during_execution", "errors": [repr(error)]}
        counts = dict.fromkeys(("duration_ms", "duration_api_ms", "num_turns"), 0)
        self._to_sdk.put_nowait(
            {"type": "result", "session_id": "s", "is_error": "result" not in outcome, **counts, **outcome}
        )

    async def _agent_loop(self, prompt):
        options, messages = self.options, [{"role": "user", "content": prompt}]
        tools = [
            {
                "name": f"mcp__{server}__{tool['name']}",
                "description": tool["description"],
                "input_schema": tool["inputSchema"],
            }
            for server in options.mcp_servers
            for tool in (await self._mcp(server, "tools/list", {}))["tools"]
        ]
        body = {"model": options.model, "system": options.system_prompt or "", "tools": tools, "max_tokens": 1024}
        headers = {"x-api-key": options.env["ANTHROPIC_API_KEY"]}
        async with httpx2.AsyncClient(
            timeout=600, base_url=options.env["ANTHROPIC_BASE_URL"], headers=headers, verify=NO_CERTIFICATES
        ) as http:
            for _ in range(options.max_turns):
                blocks = (await http.post("/v1/messages", json={**body, "messages": messages})).json()["content"]
                if not (uses := [block for block in blocks if block["type"] == "tool_use"]):
                    return {"subtype": "success", "result": blocks[0]["text"]}
                results = await asyncio.gather(*(self._use(use, [tool["name"] for tool in tools]) for use in uses))
                results = [
                    {"type": "tool_result", "tool_use_id": use.get("id"), "content": content}
                    for use, content in zip(uses, results, strict=True)
                ]
                messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
        return {"subtype": "error_max_turns"}

    async def _use(self, use, offered):
        name, arguments = use["name"], use["input"]
        if name not in offered or not isinstance(arguments, dict):
            return "The call is not valid."
        if name not in self.options.allowed_tools:
            permission = await self.permission(name, arguments, use.get("id"))
            if permission["behavior"] == "deny":
                return permission["message"]
            arguments = permission["updatedInput"]
        text, *images = (await self.call(name, arguments, use.get("id")))["content"]
        sources = [{"type": "base64", "media_type": image["mimeType"], "data": image["data"]} for image in images]
        return [text, *({"type": "image", "source": source} for source in sources)]
