"""`toolhaft guardian`, and the state that it shares with a running proxy."""

import datetime
import ipaddress
import json
import os
import shutil
import sqlite3
import ssl
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from proxy_helpers import BODY, CHAT, RawProvider, altered, refusal, registered, send_raw, signed

import toolhaft.guardian as ga
from toolhaft.cli import main
from toolhaft.guardian import keys
from toolhaft.guardian.proxy.database import database_path
from toolhaft.testing import ScriptedModel


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["guardian", *map(str, arguments)])
    assert result.exit_code == status, result.output
    return result.stderr + result.stdout if status else result.stdout


@contextmanager
def proxy_process(upstream, *options):
    command = [sys.executable, "-m", "toolhaft.cli", "guardian", "proxy", "--port", "0", *map(str, options)]
    command += ["--openai-url", upstream, "--anthropic-url", upstream]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def test_state_survives_a_kill_in_mid_call():
    run("agent", "add", "researcher")
    provider = RawProvider()
    with provider.listener:
        with proxy_process(provider.url) as (process, url):
            assert url.startswith("http://127.0.0.1:")
            request = signed(registered(url=url))
            with send_raw(request), provider.accept()[0]:
                process.kill()
                process.wait()
        with proxy_process(provider.url) as (process, url):
            assert refusal(altered(request, url=url + CHAT)) == "replayed"
    assert process.returncode == 0
    assert [each["outcome"] for each in json.loads(run("log", "--json"))] == ["unfinished", "refused: replayed"]
    assert "intact" in run("log", "verify")


def certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=proxy")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


def test_an_agent_on_another_host_enrols_by_its_public_key_and_calls_over_tls(tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("TOOLHAFT_HOME", str(tmp_path / "remote"))
        public = run("agent", "key", "remote")
        assert run("agent", "key", "remote") == public
    pem = certificate(tmp_path / "proxy.pem")
    with ScriptedModel(["hello"]) as model, proxy_process(model.url, "--tls-cert", pem) as (_, url):
        run("agent", "add", "remote", "--public-key", public)
        guardian = ga.Guardian(url, keys=tmp_path / "remote/guardian/keys", tls=ssl.create_default_context(cafile=pem))
        assert "hello" in guardian.agent("remote", model="gpt-4.1").httpx_client().post(CHAT, json=BODY).text
    assert not keys.key_path("remote").exists()


def test_add_list_pin_and_revoke_take_effect_with_no_restart(world, tmp_path):
    run("agent", "add", "new")
    assert stat.S_IMODE(keys.key_path("new").stat().st_mode) == stat.S_IMODE(database_path().stat().st_mode) == 0o600
    one, other = registered("new"), registered("new", version="2")
    run("describe", one.id, "-o", tmp_path / "one.json")
    run("agent", "pin", "new", tmp_path / "one.json")
    assert [refusal(signed(each)) for each in (one, other)] == [None, "not_pinned"]
    listed = {each["name"]: each for each in json.loads(run("agent", "list", "--json"))}
    assert (listed["new"]["pinned"], listed["new"]["definitions"]) == ([one.id], [one.id, other.id])
    assert "describes 'new'" in run("agent", "pin", "helper", tmp_path / "one.json", status=1)
    run("agent", "pin", "new", "--clear")
    assert refusal(signed(other)) is None
    run("agent", "revoke", "new")
    assert refusal(signed(one)) == "revoked"
    assert "revoked" in run("agent", "list")
    events = [each["event"] for each in json.loads(run("log", "--all", "--agent", "new", "--json"))]
    assert [each for each in events if each != "call"] == ["enrolled", *["registered"] * 2, *["pinned"] * 2, "revoked"]


def test_mistakes_with_agents_are_explained_and_lose_no_key():
    run("agent", "add", "a")
    key = keys.key_path("a").read_bytes()
    for arguments, message in (
        (["add", "a"], "enrolled already"),
        (["add", "../a"], "ASCII letters"),
        (["add", "b", "--public-key", "nonsense"], "not a public key"),
        (["add", "b", "--public-key", run("agent", "key", "a")], "enrolled before"),
        (["revoke", "b"], "no agent named 'b'"),
        (["pin", "a", "sha256:abc"], "not a whole id"),
    ):
        assert message in run("agent", *arguments, status=1)
    assert "--clear" in run("agent", "pin", "a", status=2)
    assert keys.key_path("a").read_bytes() == key


def test_stored_formats_carry_a_version(db):
    run("agent", "add", "a")
    assert json.loads(run("log", "--all", "--json"))[0]["formatVersion"] == 1
    path = keys.key_path("a")
    for text, message in ((path.read_text().replace('Version": 1', 'Version": 2'), "key format 2"), ("{", "not an")):
        path.write_text(text)
        with pytest.raises(ga.StateError, match=message):
            keys.load_key("a")
    db.execute("PRAGMA user_version = 2")
    assert "state format 2" in run("agent", "list", status=1)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE log SET entry = replace(entry, 'gpt-4.1', 'gpt-5')", "entry 4 was changed"),
        ("DELETE FROM log WHERE seq = 4", "entry 4 is missing"),
        ("DELETE FROM log WHERE seq = 5", "ends at entry 4"),
        ("DELETE FROM log WHERE seq = 5; UPDATE sqlite_sequence SET seq = 4", "cut short or rewritten"),
    ],
)
def test_verify_finds_a_changed_log(world, statement, message):
    refusal(signed(registered()))
    head = run("log", "verify").split()[-1]
    with closing(sqlite3.connect(database_path())) as other:
        other.executescript(statement)
    assert message in run("log", "verify", "--head", head, status=1)


def test_a_missing_log_does_not_verify():
    assert "there is no log" in run("log", "verify", status=1)


def test_a_model_name_cannot_drive_the_terminal(world):
    refusal(signed(registered(), {"model": "\x1b[2J\nforged"}))
    assert "\x1b" not in (shown := run("log")) and len(shown.splitlines()) == 2


def test_the_proxy_needs_a_provider(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "set OPENAI_API_KEY" in run("proxy", status=1)


APP = '''
from langchain.agents.middleware import ModelCallLimitMiddleware, TodoListMiddleware
from langchain_openai import ChatOpenAI
from toolhaft.guardian.langchain import create_agent

def search(query: str) -> str:
    """Search."""
    return "a"

def publish(text: str) -> str:
    """Publish."""

print("starting")
stack = [ModelCallLimitMiddleware(run_limit=3), TodoListMiddleware()]
agent = create_agent(ChatOpenAI(model="gpt-4.1", temperature=0), [search], middleware=stack, name="researcher")
'''


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(old="", new=""):
        sys.modules.pop("shipped", None)
        Path("shipped.py").write_text(APP.replace(old, new))

    write()
    yield write
    sys.modules.pop("shipped", None)


def test_describe_needs_no_key_and_check_passes_on_what_it_wrote(app):
    assert json.loads(run("describe", "shipped:agent"))["name"] == "researcher"
    run("describe", "shipped.py:agent", "-o", "agent.json")
    assert run("describe", "agent.json", "--format", "id").strip() in run("check", "shipped:agent", "agent.json")
    saved = Path("agent.json").read_text()
    for encoding in ("utf-8-sig", "utf-16"):  # as Windows shells redirect
        Path("agent.json").write_bytes(saved.replace("\n", "\r\n").encode(encoding))
        assert "the same" in run("diff", "agent.json", "shipped:agent")
    assert not os.listdir(os.environ["TOOLHAFT_HOME"])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("temperature=0", "temperature=1", "model gpt-4.1: setting temperature changed from 0 to 1"),
        ('return "a"', 'return "bb"', "tool search: its code changed"),
        ("[search]", "[search, publish]", "tool publish was added"),
        ("query: str", "query: str, page: int = 1", "tool search: arguments page was added"),
        ("run_limit=3", "run_limit=30", "middleware ModelCallLimitMiddleware: setting run_limit changed from 3 to 30"),
        ("=stack", "=stack[::-1]", "the order of the middleware is now TodoListMiddleware, ModelCallLimitMiddleware"),
        ("name=", "system_prompt='Hi', name=", 'the system prompt changed from null to "Hi"'),
    ],
)
def test_check_fails_and_says_what_changed(app, old, new, words):
    run("describe", "shipped:agent", "-o", "agent.json")
    app(old, new)
    assert words in run("check", "shipped:agent", "agent.json", status=1).splitlines()
    assert words in [each["text"] for each in json.loads(run("diff", "agent.json", "shipped:agent", "--json"))]


def test_cyclonedx_is_valid_and_repeatable(app):
    app("[search]", "[search, {'type': 'web_search'}], system_prompt='Hi', version='2'")
    bill = run("describe", "shipped:agent", "--format", "cyclonedx")
    assert JsonStrictValidator(SchemaVersion.V1_7).validate_str(bill) is None
    assert bill == run("describe", "shipped:agent", "--format", "cyclonedx")
    assert {each["name"] for each in json.loads(bill)["components"]} >= {"gpt-4.1", "search", "web_search", "langchain"}


def test_a_bad_source_is_explained(app):
    Path("other.json").write_text('{"formatVersion": 2}')
    Path("list.json").write_text("[]")
    shutil.copy("shipped.py", "text.json")
    for source, message in {
        "shipped:stack": "the guardian did not make",
        "shipped:missing": "has no 'missing'",
        "shipped.py": "name the agent's variable",
        "absent.json": "cannot read",
        "other.json": "definition format 2",
        "list.json": "not a definition",
        "text.json": "not JSON",
    }.items():
        assert message in run("describe", source, status=1)


def test_the_schema_is_published():
    assert json.loads(run("schema")) == ga.definition_schema()
