from importlib.metadata import version

pytest_plugins = ["toolhaft.testing.isolation"]

# With the SDK's 1.x, tools can be imported but not served.
if version("mcp").startswith("1."):
    collect_ignore = [
        "test_command.py",
        "test_login.py",
        "test_nesting.py",
        "test_oauth.py",
        "test_protect_live.py",
        "test_team.py",
        "test_conformance.py",
        "test_server.py",
        "test_typescript_client.py",
    ]
