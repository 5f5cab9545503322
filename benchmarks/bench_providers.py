"""Whether the tools of real OpenAPI documents pass each provider's rules, as the scripted model holds them.

Data: `openapi/` holds documents and a MANIFEST.tsv with the column `file`. A list that is too long for a provider
must raise the core's error, and its tools are then sent in parts. It exits with 1 if anything is refused.
"""

import argparse
import csv
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from toolhaft import ConfigError, ToolRegistry
from toolhaft.openapi import OpenAPIToolkit
from toolhaft.testing import ScriptedModel

HELLO = [{"role": "user", "content": "Hello"}]
WIRES: dict[str, tuple[str, dict[str, Any]]] = {
    "openai_chat": ("/chat/completions", {"messages": HELLO}),
    "openai_responses": ("/responses", {"input": HELLO}),
    "anthropic": ("/messages", {"messages": HELLO}),
    "gemini": ("/models/any:generateContent", {"contents": [{"parts": [{"text": "Hello"}]}]}),
}
PART = 100


def refusals(wire: str, lists: list[list[dict[str, Any]]]) -> list[str]:
    path, body = WIRES[wire]
    with ScriptedModel(lambda request: "Fine.") as model:
        for definitions in lists:
            tools = [{"functionDeclarations": definitions}] if wire == "gemini" else definitions
            with suppress(HTTPError):
                urlopen(Request(model.url + path, json.dumps(body | {"tools": tools}).encode()), timeout=600).close()
    return model.refusals


def verdicts(tools: ToolRegistry) -> Iterator[tuple[str, list[str]]]:
    for wire in WIRES:
        try:
            lists, word = [tools.definitions(wire)], "ok"
        except ConfigError:
            specs = list(tools)
            lists = [ToolRegistry(specs[at : at + PART]).definitions(wire) for at in range(0, len(specs), PART)]
            word = "raises; parts ok"
        refused = refusals(wire, lists)
        yield "REFUSED" if refused else word, [f"  {wire}: {reason}" for reason in refused]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default=os.environ.get("TOOLHAFT_BENCH_DATA"))
    if not (data := parser.parse_args().data):
        print("Skipped the providers' rules: they need DATA=FOLDER.")
        return
    folder, refused = Path(data, "openapi"), False
    with (folder / "MANIFEST.tsv").open() as file:
        names = [row["file"] for row in csv.DictReader(file, delimiter="\t")]
    print(f"{'document':32} {'tools':>5} ", *(f"{wire:17}" for wire in WIRES))
    for name in names:
        tools = OpenAPIToolkit.from_file(folder / name, base_url="http://127.0.0.1:9").get_tools()
        words, reasons = zip(*verdicts(tools), strict=True)
        print(f"{name:32} {len(tools):5} ", *(f"{word:17}" for word in words), flush=True)
        for reason in (reason for each in reasons for reason in each):
            refused = True
            print(reason)
    sys.exit(refused)


if __name__ == "__main__":
    main()
