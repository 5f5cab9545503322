import json
from importlib.metadata import version

import pytest
from rig import ALLOW

# With the SDK's 1.x, the gateway has only stdio on both sides.
if version("mcp").startswith("1."):
    collect_ignore = ["test_http_front.py", "test_official_programs.py", "test_remote.py", "test_with_the_sdk.py"]


@pytest.fixture(scope="session")
def allow(tmp_path_factory):
    """The options for a policy that allows every call."""
    (path := tmp_path_factory.mktemp("policy") / "allow.json").write_text(json.dumps(ALLOW))
    return ["--policy", str(path)]
