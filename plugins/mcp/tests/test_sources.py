import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolhaft import ConfigError, load_tools
from toolhaft.integrations.mcp.sources import endpoints_in

CONFIG = json.dumps({"mcpServers": {"café": {"command": "serve", "args": ["--all"]}}}, ensure_ascii=False, indent=2)
# It mentions the key of a configuration, and is still an OpenAPI document.
DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Servers", "version": "1"},
    "servers": [{"url": "http://127.0.0.1:9"}],
    "paths": {"/a": {"get": {"operationId": "list_servers", "responses": {}}}},
    "components": {"schemas": {"Config": {"properties": {"mcpServers": {"type": "object"}}}}},
}


@pytest.mark.parametrize(
    "source",
    [
        "https://api.example/openapi.json",
        "https://api.example/mcp/openapi.json",
        "https://mcp.example/v3/api-docs",
        "https://api.example/docs?format=/mcp",
        "http://[broken/mcp",
        "missing.json",
        "my missing file.yaml",
        "it's missing.yaml",
        "true",
        "test api.yaml",
        "",
        DOCUMENT,
        {**DOCUMENT, "servers": {"url": "http://127.0.0.1:9"}},
        [],
        None,
    ],
)
def test_other_sources_are_left_alone(source):
    assert endpoints_in(source, {}) is None


@pytest.mark.parametrize("text", [json.dumps(DOCUMENT), json.dumps(DOCUMENT)[:-1], "openapi: 3.1.0", "[1]", ""])
def test_a_document_is_left_alone_even_if_its_name_reads_as_a_command(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test mcp.json").write_text(text)
    assert endpoints_in("test mcp.json", {}) is None


def test_reading_a_document_does_not_import_the_sdk(tmp_path):
    (file := tmp_path / "api.json").write_text(json.dumps(DOCUMENT))
    code = (
        "import sys, toolhaft; print(toolhaft.load_tools(sys.argv[1]).names, {'mcp', 'mcp_types'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, file], text=True) == "['list_servers'] set()\n"


def test_a_document_at_a_url_that_ends_in_mcp_is_still_a_document(tmp_path):
    (tmp_path / "mcp").write_text(json.dumps(DOCUMENT))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert load_tools(f"http://127.0.0.1:{server.server_port}/mcp").names == ["list_servers"]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("source", "url", "sse"),
    [
        ("https://a.example/v1/mcp/?key=1", "https://a.example/v1/mcp/?key=1", False),
        ("http://a.example/sse", "http://a.example/sse", True),
        ("mcp+https://a.example", "https://a.example", False),
        ({"servers": {"a": {"type": "sse", "url": "https://a.example"}}}, "https://a.example", True),
        (
            {"mcpServers": {"a": {"type": "streamable-http", "serverUrl": "https://a.example"}}},
            "https://a.example",
            False,
        ),
    ],
)
def test_urls_are_recognised(source, url, sse):
    [endpoint] = endpoints_in(source, {})
    assert (endpoint.url, endpoint.sse) == (url, sse)


def test_a_launcher_that_is_not_installed_is_still_a_command(monkeypatch):
    monkeypatch.setenv("PATH", "")
    [endpoint] = endpoints_in("npx -y 'some server' settings.json", {})
    assert endpoint.command == ["npx", "-y", "some server", "settings.json"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(encoding, tmp_path):
    (file := tmp_path / ".mcp.json").write_text(CONFIG, encoding, newline="\r\n")
    [endpoint] = endpoints_in(str(file), {})
    assert (endpoint.name, endpoint.command) == ("café", ["serve", "--all"])


def test_a_file_may_have_comments_and_trailing_commas(tmp_path):
    text = '// mine\n{"servers": /* all */ {"a": {"url": "https://a.example/*x*/,]", // it\'s "new"\n},},} // end'
    (file := tmp_path / "mcp.json").write_text(text)
    assert [each.url for each in endpoints_in(str(file), {})] == ["https://a.example/*x*/,]"]


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        ('{"a": {"command" "x"}}', "not valid JSON: .* line 1"),
        ('{"a": {"command": "x", "disabledTools": "drop"}}', "disabledTools must be a list"),
        ("{}", "lists no MCP server"),
        ('["a"]', "must be an object"),
        ('{"a": {}}', "server 'a': it needs either a command or a url"),
        ('{"a": {"command": "x", "args": "--all"}}', "args must be a list"),
        ('{"a": {"command": "x", "disabled": "false"}}', "disabled must be true or false"),
        ('{"a": {"url": "wss://a.example", "type": "ws"}}', "its type is 'ws'"),
        ('{"a": {"command": "x", "env": {"K": "${input:key}"}}}', "only an editor can ask for"),
        ('{"a": {"url": "http://127.0.0.1:9", "headers": {"K": "a\\u00a0b"}}}', r"header 'K' holds U\+00A0"),
        ('{"a": {"url": "a.example"}}', "must start with http"),
        ('{"a": {"command": "x", "env": {"K": "${env:UNSET_KEY}"}}}', "variable UNSET_KEY is not set"),
    ],
)
def test_a_mistake_in_a_file_is_named(servers, message, tmp_path):
    (file := tmp_path / "servers.json").write_text(f'{{"mcpServers": {servers}}}')
    with pytest.raises(ConfigError, match=message):
        load_tools(file)


def test_the_spellings_of_other_editors_are_read(tmp_path):
    servers = {
        "off": {"command": "serve", "enabled": False},
        "web": {"httpUrl": "http://127.0.0.1:9/mcp", "excludeTools": ["wipe"]},
    }
    (file := tmp_path / "settings.json").write_text(json.dumps({"editor.tabSize": 2, "mcp": {"servers": servers}}))
    (web,) = endpoints_in(str(file), {})
    assert (web.name, web.url, web.disabled_tools) == ("web", "http://127.0.0.1:9/mcp", ["wipe"])
