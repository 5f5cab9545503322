"""OpenAPI documents as tools: loading, one call and search, beside langchain-openapi-tools and FastMCP.

Data: `openapi/` holds documents and a MANIFEST.tsv with the columns `file` and `operations`. `search/` holds
`NAME-queries.json` for the document `NAME.*`: a list of {"query": text, "solution": ["GET /path", ...]}.
"""

import asyncio
import csv
import gc
import gzip
import json
import math
import os
import resource
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness import Table, Target, at_most, cpu_time, duration, faster, medians

# Before any peer is imported.
os.environ.update(LANGSMITH_TRACING="false", FASTMCP_CHECK_FOR_UPDATES="off", OTEL_SDK_DISABLED="true", NO_PROXY="*")

CPU_LIMIT = 60
"""Seconds for one load. A peer that needs more is counted at this figure, which flatters it."""
PEERS = ("langchain-openapi-tools", "FastMCP")
NOWHERE = "http://127.0.0.1:9"
SMALL = {
    "openapi": "3.0.3",
    "info": {"title": "Shop", "version": "1"},
    "paths": {
        "/orders/{id}": {
            method: {
                "operationId": method,
                "parameters": [
                    {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}},
                    {"name": "view", "in": "query", "schema": {"type": "string", "enum": ["short", "full"]}},
                ],
                "responses": {"200": {"description": "The order"}},
                **body,
            }
            for method, body in {
                "get": {},
                "put": {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}},
            }.items()
        }
    },
}


def read_document(path: Path) -> Any:
    import yaml

    text = path.read_text("utf-8")
    return json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)


def loader(name: str) -> Callable[[Path], list[Any]]:
    """From a file to the schema of every tool."""
    if name == "toolhaft":
        from toolhaft.openapi import OpenAPIToolkit

        return lambda path: [each.schema for each in OpenAPIToolkit.from_file(path, base_url=NOWHERE).get_tools()]
    if name == "FastMCP":
        import httpx
        from fastmcp import FastMCP

        client, loop = httpx.AsyncClient(base_url=NOWHERE), asyncio.new_event_loop()
        return lambda path: [
            each.parameters
            for each in loop.run_until_complete(FastMCP.from_openapi(read_document(path), client).list_tools())
        ]
    from langchain_openapi_tools import OpenAPIToolkit as Peer

    return lambda path: [
        each.args_schema.model_json_schema() for each in Peer.from_file(path, base_url=NOWHERE).get_tools()
    ]


def load_once(name: str, path: str) -> None:
    """Runs in a process of its own. Imports and first-use costs are paid on a small document, off the clock."""
    load = loader(name)
    with tempfile.TemporaryDirectory() as folder:
        (small := Path(folder, "small.json")).write_text(json.dumps(SMALL))
        load(small)
    # Not RLIMIT_CPU: under it, Linux moves the process's clock only once a tick, which is as long as a quick load.
    signal.signal(signal.SIGALRM, lambda *_: time.process_time() - start >= CPU_LIMIT and os._exit(1))
    signal.setitimer(signal.ITIMER_REAL, CPU_LIMIT, 1)
    gc.collect()  # or the one that the imports have made due falls in whichever load happens to reach it
    start = time.process_time()
    schemas = load(Path(path))
    seconds = time.process_time() - start
    # On Linux, ru_maxrss would count the parent's memory too.
    if (status := Path("/proc/self/status")).exists():
        peak = int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([seconds, peak / 1e6, len(schemas)]))


class Load(NamedTuple):
    seconds: float
    megabytes: float
    name: str


def one_load(name: str, path: Path) -> Load:
    """In a fresh process. A failure takes for ever."""
    before = cpu_time()
    done = subprocess.run([sys.executable, __file__, "--load", name, path], capture_output=True, text=True)
    if done.returncode:
        return Load(CPU_LIMIT if cpu_time() - before >= CPU_LIMIT else math.inf, math.inf, f"{name} (stopped)")
    seconds, megabytes, tools = json.loads(done.stdout.splitlines()[-1])
    return Load(seconds if tools else math.inf, megabytes, name)


def timed_loads(path: Path, *names: str) -> list[Load]:
    """Each library's median of 15 loads, or a peer's one load if that is slow. They take turns; any failure counts."""
    runs = {name: [one_load(name, path)] for name in names}
    for name in [name for name in names if name not in PEERS or runs[name][0].seconds <= 1] * 14:
        runs[name].append(one_load(name, path))
    return [middle(each) for each in runs.values()]


def middle(loads: Sequence[Load]) -> Load:
    return statistics.median_low(loads) if math.isfinite(max(loads).seconds) else max(loads)


def under(limit: float, text: str) -> Target:
    return Target(f"under {text}", lambda ours, _: ours < limit)


def is_sound(path: Path, operations: int) -> bool:
    """One tool for each operation, each with a valid schema and a model. ToolSpec itself checks the names."""
    from jsonschema import Draft202012Validator

    from toolhaft import load_tools

    tools = load_tools(path)
    distinct = {json.dumps(each.schema): each for each in tools}
    for spec in distinct.values():
        Draft202012Validator.check_schema(spec.schema)
    built = all(each.args_model for each in tools)
    return built and len(tools) == operations and max(map(len, distinct)) <= 16_000


def times_ten(path: Path, folder: str) -> Path:
    """Ten copies of every path and named schema."""
    document = read_document(path)
    home = "definitions" if "swagger" in document else "components/schemas"
    holder = document if "swagger" in document else document["components"]
    text, paths, schemas = json.dumps([document["paths"], holder[key := home.rpartition("/")[2]]]), {}, {}
    for n in range(10):
        renamed = text.replace(f'"#/{home}/', f'"#/{home}/v{n}').replace('"operationId": "', f'"operationId": "v{n}')
        copied_paths, copied_schemas = json.loads(renamed)
        paths |= {f"/v{n}{name}": each for name, each in copied_paths.items()}
        schemas |= {f"v{n}{name}": each for name, each in copied_schemas.items()}
    document["paths"], holder[key] = paths, holder[key] | schemas
    (larger := Path(folder, "larger.json")).write_text(json.dumps(document, indent=2))
    return larger


def loading(table: Table, folder: Path) -> None:
    with (folder / "MANIFEST.tsv").open() as file:
        documents = {folder / row["file"]: int(row["operations"]) for row in csv.DictReader(file, delimiter="\t")}
    sound = sum(is_sound(*each) for each in documents.items())
    everything = Target(f"all {len(documents)}", lambda ours, _: ours == len(documents))
    table.row("documents with a valid tool for each operation", sound, target=everything, show=str)
    ours, pairs = {}, []
    for path in (path for path in documents if path.stat().st_size > 1e6):
        own, *peers = timed_loads(path, "toolhaft", *PEERS)
        ours[path], best = own, min(peers)
        if math.isfinite(best.seconds):
            pairs.append((own.seconds, best.seconds))
            table.row(f"file to all schemas: {path.name}", own.seconds, best.seconds, best.name)
        else:
            table.row(f"file to all schemas: {path.name} (both peers fail)", own.seconds)
    if pairs:
        own_mean, peer_mean = map(statistics.geometric_mean, zip(*pairs, strict=True))
        table.row("file to all schemas: geometric mean", own_mean, peer_mean, "the faster peer", faster(30))
    if in_json := [path for path in ours if path.suffix == ".json"]:
        peak = max(each.megabytes for each in ours.values())
        table.row("peak memory of the process", peak, target=under(200, "200 MB"), show=lambda size: f"{size:.0f} MB")
        largest = max(in_json, key=lambda path: path.stat().st_size)
        with tempfile.TemporaryDirectory() as scratch:
            sizes = times_ten(largest, scratch), largest
            turns = [[one_load("toolhaft", each) for each in sizes] for _ in range(15)]
        larger, same = (middle(each).seconds for each in zip(*turns, strict=True))
        table.row(f"{largest.name} ten times over", larger, same, "at its own size", at_most(15))


def serve() -> None:
    """A keep-alive server in a process of its own, so that its CPU is not counted."""
    body = json.dumps({"id": 7, "items": [{"name": "tea", "price": 4.5}] * 5}).encode()
    reply = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)

    def answer(connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as reader:
            length, slow = 0, False
            for line in reader:
                if line.startswith((b"GET ", b"PUT ")):
                    slow = b" /slow/" in line
                elif line.lower().startswith(b"content-length:"):
                    length = int(line[15:])
                elif line == b"\r\n":
                    reader.read(length)
                    if slow:
                        time.sleep(0.05)
                    connection.sendall(reply)
                    length = 0

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()


def calling(table: Table, url: str) -> None:
    import httpx

    from toolhaft import Executor
    from toolhaft.openapi import BearerAuthProvider, OpenAPIToolkit

    tools = OpenAPIToolkit.from_dict(SMALL, base_url=url, confirm=False).get_tools("hybrid")
    signed = OpenAPIToolkit.from_dict(SMALL, base_url=url, provider=BearerAuthProvider("a-long-token")).get_tools()
    executor, query, body = Executor(), {"view": "full"}, {"item": "tea", "count": 2}
    cases: dict[str, tuple[Any, dict[str, Any], str, dict[str, Any]]] = {
        "GET": (tools["get"], {"id": 7, **query}, "GET", {}),
        "PUT": (tools["put"], {"id": 7, **query, "body": body}, "PUT", {"json": body}),
        "GET with a token": (signed["get"], {"id": 7, **query}, "GET", {"headers": {"Authorization": "Bearer a"}}),
        "generic GET": (tools["GET"], {"endpoint": "/orders/7", "params": query}, "GET", {}),
    }

    def compare(work: str, spec: Any, arguments: dict[str, Any], method: str, parts: dict[str, Any]) -> None:
        blocking, waiting = httpx.Client(), httpx.AsyncClient()

        async def bare() -> Any:
            return (await waiting.request(method, f"{url}/orders/7", params=query, **parts)).json()

        assert executor.run_sync(spec, arguments).value["id"] == 7
        found = medians(
            lambda: executor.run_sync(spec, arguments),
            lambda: blocking.request(method, f"{url}/orders/7", params=query, **parts).json(),
            lambda: executor.run(spec, arguments),
            bare,
            calls=100,
            rounds=11,
        )
        table.row(f"one call, sync: {work}", found[0], found[1], "bare pooled httpx", at_most(1.2))
        table.row(f"one call, async: {work}", found[2], found[3], "bare pooled httpx", at_most(1.2))

    for work, case in cases.items():
        compare(work, *case)


def under_load(table: Table, url: str) -> None:
    from toolhaft import Executor
    from toolhaft.openapi import OpenAPIToolkit

    async def burst(calls: int) -> None:
        toolkit = OpenAPIToolkit.from_dict(SMALL, base_url=f"{url}/slow", timeout=120)
        spec, executor = toolkit.get_tool("get"), Executor()
        assert all(each.ok for each in await asyncio.gather(*(executor.run(spec, {"id": 7}) for _ in range(calls))))

    many, few = medians(lambda: asyncio.run(burst(800)), lambda: asyncio.run(burst(100)), rounds=3)
    table.row("one of 800 concurrent calls", many / 800, few / 100, "one of 100", at_most(1.5))


def inflating(table: Table) -> None:
    import httpx

    from toolhaft import Executor
    from toolhaft.openapi import OpenAPIToolkit

    inner = zlib.compressobj(wbits=31)
    body = gzip.compress(b"".join(inner.compress(b"0" * 2**20) for _ in range(400)) + inner.flush())
    headers = {"content-type": "text/plain", "content-encoding": "gzip, gzip"}
    transport = httpx.MockTransport(lambda request: httpx.Response(200, headers=headers, content=iter([body])))
    spec = OpenAPIToolkit.from_dict(SMALL, base_url=NOWHERE, client=httpx.Client(transport=transport)).get_tool("get")
    tracemalloc.start()
    assert "truncated" in Executor().run_sync(spec, {"id": 7}).value
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    work = f"memory for a reply of {len(body)} bytes that holds 400 MB, gzipped twice"
    table.row(work, peak, 10, "the reply limit", at_most(4), show=lambda size: f"{size:.0f} MB")


def searching(table: Table, queries_folder: Path, documents: Path) -> None:
    from langchain_openapi_tools import OpenAPILoader, OpenAPIParser, OperationIndex

    from toolhaft.openapi import OpenAPIToolkit

    def recall(cases: list[Any], search: Callable[[str], list[Any]]) -> float:
        shares = []
        for case in cases:
            wanted = {" ".join(each.split()) for each in case["solution"]}
            found = {f"{each.method.upper()} {each.path}" for each in search(case["query"])}
            shares.append(len(wanted & found) / len(wanted))
        return statistics.mean(shares)

    for file in sorted(queries_folder.glob("*-queries.json")):
        cases = json.loads(file.read_text("utf-8"))
        path = next(documents.glob(file.name.replace("-queries.json", ".*")))
        index = OperationIndex(OpenAPIParser(OpenAPILoader.from_file(path).load()).parse())
        theirs = recall(cases, lambda query, index=index: [hit.entry for hit in index.search(query, limit=10)])
        ours = recall(cases, OpenAPIToolkit.from_file(path).search)
        goal = Target("0.80 or more", lambda ours, _: ours >= 0.8)
        table.row(f"search, recall at 10: {path.name}", ours, theirs, PEERS[0], goal, show="{:.2f}".format)
    if (path := documents / "kubernetes.json").exists():
        toolkit = OpenAPIToolkit.from_file(path)
        start = time.process_time()
        toolkit.search("pod")
        table.row("search: the first query, which builds the index of kubernetes.json", time.process_time() - start)
        verbs = ("list all", "show me the status of the", "delete a namespaced", "how do I watch a")
        things = ("pods", "deploymnts in a namespace", "config map", "cluster role bindings", "persistent volume claim")
        queries = [f"{verb} {thing}" for verb in verbs for thing in things]
        [seconds] = medians(lambda: [toolkit.search(each) for each in queries])
        table.row("search: one query on kubernetes.json", seconds / len(queries), target=under(0.002, duration(0.002)))


def main() -> None:
    with Table(f"OpenAPI (CPU time; a load is stopped after {CPU_LIMIT} s)") as table:
        with subprocess.Popen([sys.executable, __file__, "--serve"], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                calling(table, url := f"http://127.0.0.1:{int(server.stdout.readline())}")
                under_load(table, url)
            finally:
                server.kill()
        inflating(table)
        if documents := table.data("openapi", "loading real documents"):
            if queries := table.data("search", "search"):
                searching(table, queries, documents)
            loading(table, documents)


if __name__ == "__main__":
    {"--load": load_once, "--serve": serve}.get("".join(sys.argv[1:2]), lambda *_: main())(*sys.argv[2:])
