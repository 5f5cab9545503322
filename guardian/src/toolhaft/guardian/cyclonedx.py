"""A definition as a CycloneDX bill of materials. The same definition always gives the same bytes."""

import json
import uuid
from typing import Any

from toolhaft.guardian.canonical import Json, canonical, digest


def bill_of_materials(document: Json) -> Json:
    identity = digest(canonical(document))
    components = [
        _component("machine-learning-model", f"model/{place}", model["model"], model, "settings")
        | {"supplier": {"name": model["provider"]}}
        for place, model in enumerate(document["models"])
    ]
    for name, version in sorted((document.get("framework") or {}).get("packages", {}).items()):
        purl = f"pkg:pypi/{name}@{version}"
        components.append({"type": "framework", "bom-ref": purl, "name": name, "version": version, "purl": purl})
    components += _parts(document, "")
    for place, subagent in enumerate(document.get("subagents", ())):
        component = _component("application", f"subagent/{place}", subagent["name"], subagent, "model", "runnable")
        components.append(component | {"components": _parts(subagent, f"subagent/{place}/")})
    agent = _component("application", "agent", document["name"], {**document, "fingerprint": identity})
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.7",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, identity).urn,
        "version": 1,
        "metadata": {"component": agent | ({"version": document["version"]} if document.get("version") else {})},
        "components": components,
        "dependencies": [{"ref": "agent", "dependsOn": [each["bom-ref"] for each in components]}],
    }


def _parts(part: Json, prefix: str) -> list[Json]:
    components = []
    for member, kind, details in (
        ("tools", "tool", ("approval", "mcpServer")),
        ("middleware", "middleware", ("config",)),
    ):
        for place, record in enumerate(part.get(member, ())):
            if record is not None:
                component = _component("library", f"{prefix}{kind}/{place}", record.get("name", kind), record, *details)
                components.append(component | {"group": member})
    extensions = [each for each in part.get("extensions", {}).values() if isinstance(each, dict)]
    for place, tool in enumerate(tool for each in extensions for tool in each.get("builtinTools", ()) if tool):
        component = _component("platform", f"{prefix}provider-tool/{place}", tool["type"], {"tool": tool}, "tool")
        components.append(component | {"group": "tools"})
    if prompt := part.get("systemPrompt"):
        hashed = {"fingerprint": digest(canonical(prompt))}
        components.append(_component("data", f"{prefix}system-prompt", "system prompt", hashed))
    return components


def _component(kind: str, reference: str, name: str, record: Json, *details: str) -> Json:
    component: dict[str, Any] = {"type": kind, "bom-ref": reference, "name": name}
    if record.get("description"):
        component["description"] = record["description"]
    if record.get("fingerprint"):
        component["hashes"] = [{"alg": "SHA-256", "content": record["fingerprint"].removeprefix("sha256:")}]
    if present := [detail for detail in details if detail in record]:
        component["properties"] = [
            {"name": f"toolhaft:{detail}", "value": json.dumps(record[detail], sort_keys=True)} for detail in present
        ]
    return component
