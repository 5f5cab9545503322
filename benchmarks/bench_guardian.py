"""The guardian's proxy beside a bare pass-through and LiteLLM's, and its agents beside LangChain's.

`make bench-guardian` installs LiteLLM into .venvs/litellm, as it needs an environment of its own.
"""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import aiohttp
import httpx2
import psutil
import uvloop
from aiohttp import web
from harness import Table, Target, at_most, faster, medians

CHAT = "/v1/chat/completions"
KEY = "sk-unused"
ANSWER = {
    "id": "1",
    "object": "chat.completion",
    "created": 1,
    "model": "gpt-4.1",
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}}],
    "usage": {"prompt_tokens": 250, "completion_tokens": 2, "total_tokens": 252},
}
LITELLM_OFFLINE = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
LITELLM = Path(__file__).parents[1] / ".venvs/litellm/bin/litellm"
GUARDIAN = [sys.executable, "-m", "toolhaft.cli", "guardian"]


async def provider(request):
    """Answers at once, or streams until the client leaves."""
    if not (await request.json()).get("stream"):
        return web.json_response(ANSWER)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    while True:
        await response.write(b'data: {"choices": [{"index": 0, "delta": {"content": "word "}}]}\n\n')
        await asyncio.sleep(0.1)


async def serve(port, upstream):
    """The provider, or with `upstream` the least that a proxy can do."""
    async with aiohttp.ClientSession() as session:

        async def pass_through(request):
            headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
            async with session.post(upstream + request.path, data=await request.read(), headers=headers) as answer:
                return web.Response(body=await answer.read(), status=answer.status, content_type=answer.content_type)

        server = web.Server(pass_through if upstream else provider, handler_cancellation=True, access_log=None)
        await (runner := web.ServerRunner(server)).setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        await asyncio.Event().wait()


@contextmanager
def started(command, **environment):
    """Run `command` with a free port as its last argument, and wait until it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*command, str(port)], env=os.environ | environment, **quiet) as process:
        try:
            while not any(each.laddr.port == port for each in process.net_connections()):
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} did not start")
                time.sleep(0.1)
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def cpu(process):
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def cpu_per_call(contenders, size, rounds=5):
    """Each proxy's own CPU seconds a call, with one client. They take turns."""
    body = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "word " * (size // 5)}]}
    samples = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for (process, client, calls), taken in zip(contenders, samples, strict=True):
            before = cpu(process)
            for _ in range(calls):
                client.post(CHAT, json=body).raise_for_status()
            taken.append((cpu(process) - before) / calls)
    return [statistics.median(taken[1:]) for taken in samples]


async def memory_with_streams(process, agent, streams):
    body = {"model": "gpt-4.1", "stream": True, "messages": [{"role": "user", "content": "word " * 200}]}
    client = agent.httpx_async_client()
    responses = [await client.send(client.build_request("POST", CHAT, json=body), stream=True) for _ in range(streams)]
    readers = [response.raise_for_status().aiter_bytes() for response in responses]
    for reader in readers * 3:
        await anext(reader)
    memory = process.memory_info().rss
    for reader, response in zip(readers, responses, strict=True):
        await reader.aclose()
        await response.aclose()
    return memory


def megabytes(size):
    return f"{size / 1e6:.0f} MB"


def bench_proxy(table, stack, process, upstream, litellm):
    from toolhaft.guardian import Guardian

    def plain(url):
        return httpx2.Client(base_url=url, headers={"authorization": f"Bearer {KEY}"}, timeout=60)

    agent = Guardian().agent("bench", model="gpt-4.1")
    bare, bare_url = stack.enter_context(started([sys.executable, __file__, "--upstream", upstream, "--serve"]))
    contenders = [(process, agent.httpx_client(), 500), (bare, plain(bare_url), 1000)]
    peer_memory = None
    if litellm.exists():
        route = {"model": "openai/gpt-4.1", "api_base": f"{upstream}/v1", "api_key": KEY}
        config = Path(os.environ["TOOLHAFT_HOME"], "litellm.yaml")
        models = [{"model_name": "gpt-4.1", "litellm_params": route}]
        config.write_text(json.dumps({"model_list": models, "general_settings": {"master_key": KEY}}))
        command = [litellm, "--config", config, "--host", "127.0.0.1", "--telemetry", "False", "--port"]
        peer, url = stack.enter_context(
            started(command, **{f"LITELLM_LOCAL_{each}": "True" for each in LITELLM_OFFLINE})
        )
        contenders.append((peer, plain(url), 50))
        peer_memory = peer.memory_info().rss
    else:
        table.skip("the LiteLLM proxy", f"{litellm} is missing; `make bench-guardian` installs it")
    for size, targets in ((1000, (at_most(4.5), faster(8))), (200_000, (None, None))):
        ours, *peers = cpu_per_call(contenders, size)
        for seconds, name, target in zip(peers, ("bare aiohttp", "LiteLLM"), targets, strict=False):
            table.row(f"proxy CPU, one {size // 1000} kB call", ours, seconds, name, target)
    memory = asyncio.run(memory_with_streams(process, agent, 200))
    small = Target("under 100 MB", lambda ours, peer: ours < 100e6)
    table.row("proxy memory, 200 streams open", memory, peer_memory, "LiteLLM, idle", small, megabytes)


TOOL = '''
def tool_{0}(query: str, limit: int = 5) -> list[str]:
    """Search collection {0}."""
    return [each for each in TABLE if query in each][:limit]
'''
_modules = count()


def fresh_tools(number):
    """Functions from a file of their own, so that nothing about them is cached, as at start-up."""
    path = Path(os.environ["TOOLHAFT_HOME"], f"tools_{next(_modules)}.py")
    source = "TABLE = ['a', 'b']\n" + "".join(TOOL.format(f"{path.stem}_{each}") for each in range(number))
    path.write_text(source)
    exec(compile(source, path, "exec"), variables := {"__name__": path.stem})
    return [value for name, value in variables.items() if name.startswith("tool_")]


def bench_agents(table, upstream):
    from langchain import agents
    from langchain.agents import middleware as stock
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    from toolhaft.guardian import Definition
    from toolhaft.guardian.langchain import create_agent

    model, small = (ChatOpenAI(model=name, base_url=f"{upstream}/v1") for name in ("gpt-4.1", "gpt-4.1-mini"))
    makers = (create_agent, agents.create_agent)
    cases = [(style, number) for number in (1, 20) for style in ("invoke", "ainvoke")]
    runs = [
        partial(getattr(make(model, fresh_tools(number), name="bench"), style), {"messages": ["Hello"]})
        for style, number in cases
        for make in makers
    ]
    times = medians(*runs, calls=30)  # all at once, since LangChain's own client cannot change event loops
    for (style, number), ours, peer in zip(cases, times[::2], times[1::2], strict=True):
        table.row(f"one {style}, {number} tool{'s' * (number > 1)}", ours, peer, "create_agent", at_most(1.5))

    middleware = [
        stock.SummarizationMiddleware(small, trigger=("tokens", 4000)),
        stock.ModelFallbackMiddleware(small),
        stock.ModelCallLimitMiddleware(run_limit=9),
        stock.ToolRetryMiddleware(),
        stock.TodoListMiddleware(),
    ]
    for kind, prepare in (("functions", fresh_tools), ("ready-made tools", lambda n: list(map(tool, fresh_tools(n))))):
        unused = [prepare(20) for _ in range(16)]
        runs = [
            lambda make=make, unused=unused: make(model, unused.pop(), middleware=middleware, name="bench")
            for make in makers
        ]
        table.row(f"describing 20 {kind} and 5 middleware", *medians(*runs), "create_agent", at_most(10))

    def searching(values):
        held = [{"id": each, "tags": [str(each)]} for each in range(values // 4)]

        def lookup(key: int) -> dict:
            """Look a row up."""
            return held[key]

        return lambda: Definition(model="gpt-4.1", tools=[lookup])

    table.row("searching 80,000 values", *medians(searching(80_000), searching(8000)), "for 8,000", at_most(15))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--litellm", type=Path, default=LITELLM, help="the litellm command")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--upstream", help=argparse.SUPPRESS)
    arguments = parser.parse_known_args()[0]
    if arguments.serve:
        return uvloop.run(serve(arguments.serve, arguments.upstream))
    with ExitStack() as stack, Table("Guardian") as table:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(TOOLHAFT_HOME=home, OPENAI_API_KEY=KEY, ANTHROPIC_API_KEY="", NO_PROXY="*", no_proxy="*")
        os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
        subprocess.run([*GUARDIAN, "agent", "add", "bench"], check=True, capture_output=True)
        _, upstream = stack.enter_context(started([sys.executable, __file__, "--serve"]))
        process, url = stack.enter_context(started([*GUARDIAN, "proxy", "--openai-url", upstream, "--port"]))
        os.environ["TOOLHAFT_GUARDIAN_URL"] = url
        with ExitStack() as peers:
            bench_proxy(table, peers, process, upstream, arguments.litellm)
        bench_agents(table, upstream)
    return None


if __name__ == "__main__":
    main()
