"""An application whose approvals are resumed by another process: webhook.py MCP_URL API_URL VAULT REQUEST_ID..."""

import json
import sys
from pathlib import Path

from toolhaft import Executor, StoreApproval, TokenSource, ToolContext, ToolRegistry, load_tools, use_context

DOCUMENT = {"openapi": "3.1.0", "paths": {"/orders": {"post": {"operationId": "order"}}}}


def build(mcp_url, api_url, vault, **options):
    def saved(user, kind):
        return json.loads(Path(vault).read_text())[user][kind]

    def context(tenant, user):
        return ToolContext(configurable={"token": saved(user, "now")})

    tokens = TokenSource(lambda ctx: ctx.configurable["token"], refresh=lambda ctx: saved(ctx.user, "next"))
    with use_context(context(None, "service")):
        imported = load_tools(mcp_url, credentials={"bearer": tokens})
    api = load_tools(DOCUMENT, base_url=api_url, credentials={"bearer": tokens})
    return Executor(StoreApproval(wait=0), context=context, **options), ToolRegistry([*imported, *api])


if __name__ == "__main__":
    executor, tools = build(*sys.argv[1:4])
    for request_id in sys.argv[4:]:
        print(executor.resume_sync(tools, request_id).text)
