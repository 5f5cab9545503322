"""`toolhaft openapi inspect` and `toolhaft openapi search`."""

from __future__ import annotations

import json
from typing import Any

import click

from toolhaft.cli import echo, echo_json, echo_table, json_option, note, source_options
from toolhaft.openapi.document.models import Operation
from toolhaft.openapi.plugin import open_toolkit
from toolhaft.openapi.schemas.shrinking import COLLAPSED
from toolhaft.openapi.toolkit import OpenAPIToolkit
from toolhaft.openapi.tools.descriptions import headline


@click.group()
def openapi() -> None:
    """Look into an OpenAPI or Swagger document."""


@openapi.command()
@click.argument("source")
@source_options
@json_option
def inspect(source: str, as_json: bool, **options: Any) -> None:
    """Show a document's operations, their schema sizes, its auth schemes, and anything skipped."""
    toolkit = open_toolkit(source, {**options, "notify": lambda line: None})
    spec = toolkit.spec
    operations = [_measured(toolkit, each) for each in toolkit.operations]
    schemes = [{"name": name, "kind": _scheme_kind(each)} for name, each in spec.security_schemes.items()]
    servers = [options["base_url"]] if options["base_url"] else [each or "/" for each in spec.servers]
    if as_json:
        about = {"title": spec.title, "version": spec.version, "spec_family": spec.spec_family, "servers": servers}
        skipped = [each._asdict() for each in toolkit.skipped]
        echo_json({**about, "operations": operations, "auth_schemes": schemes, "skipped": skipped})
        return
    total = sum(each["schema_bytes"] for each in operations)
    writes = sum(each["needs_approval"] for each in operations)
    echo_table(
        ("DOCUMENT", spec.title or spec.source),
        [
            ("Version", f"{'Swagger' if spec.spec_family == 'swagger2' else 'OpenAPI'} {spec.version}"),
            ("Servers", ", ".join(servers)),
            ("Auth", ", ".join(f"{each['name']} ({each['kind']})" for each in schemes) or "none declared"),
            ("Operations", f"{len(operations)}, of which {writes} need approval; {total:,} bytes of schemas"),
            *(("Skipped", each) for each in [*map(str, toolkit.skipped)] or ["nothing"]),
        ],
    )
    echo("")
    echo_table(
        ("TOOL", "BYTES", "ROUTE"),
        [
            (each["name"], f"{each['schema_bytes']}{'*' * each['collapsed']}", f"{each['method']} {each['path']}")
            for each in operations
        ],
    )
    if any(each["collapsed"] for each in operations):
        echo("\n* Its deepest parts are collapsed to fit.")


@openapi.command()
@click.argument("source")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
@click.option("--tag", help="Only operations with this tag.")
@click.option("--method", help="Only operations with this HTTP method.")
@source_options
@json_option
def search(
    source: str, query: tuple[str, ...], limit: int, tag: str | None, method: str | None, as_json: bool, **options: Any
) -> None:
    """Find operations from a few words, with those that supply their ids."""
    hits = open_toolkit(source, {**options, "notify": note}).index.search(" ".join(query), limit, method, tag)
    if as_json:
        echo_json([{**_about(hit.operation), "score": round(hit.score, 3), "supplies": hit.supplies} for hit in hits])
    elif hits:
        notes = [f"supplies {hit.supplies}" if hit.supplies else headline(hit.operation) for hit in hits]
        rows = [(hit.operation.name, hit.operation.route, text) for hit, text in zip(hits, notes, strict=True)]
        echo_table(("TOOL", "ROUTE", "ABOUT"), rows)
    else:
        note("No operation matches.")


def _about(operation: Operation) -> dict[str, Any]:
    return {
        "name": operation.name,
        "method": operation.method,
        "path": operation.path,
        "summary": headline(operation),
        "tags": operation.tags,
    }


def _measured(toolkit: OpenAPIToolkit, operation: Operation) -> dict[str, Any]:
    tool = toolkit.factory.create_tool(operation)
    schema_text = json.dumps(tool.schema)
    sizes = {"schema_bytes": len(schema_text), "collapsed": COLLAPSED in schema_text}
    return {**_about(operation), **sizes, "needs_approval": bool(tool.confirm)}


def _scheme_kind(scheme: dict[str, Any]) -> str:
    if scheme.get("type") == "apiKey":
        return f"API key in {scheme.get('in')} {scheme.get('name')}"
    flows = ", ".join(scheme["flows"]) if isinstance(scheme.get("flows"), dict) else ""
    return f"{scheme.get('type')} {scheme.get('scheme') or flows}".strip()
