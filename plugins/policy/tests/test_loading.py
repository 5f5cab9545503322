import json
from decimal import Decimal
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner
from shop import ANN, TOOLS, kind, refund

from toolhaft import ApprovalDecision, Executor, StoreApproval
from toolhaft.cli import main
from toolhaft.policy import PolicyError, load_policy

HEAD = "version: 1\ndefault: deny\n"
WHOLE = f"""{HEAD}groups:
  refunds: [refund, "refund_*"]
rules:
  - {{id: support, tools: ["get_*", "@refunds"], when: "'support' in roles", then: allow}}
  - id: large
    tools: "@refunds"
    when: args.amount > 100
    then: ask
    remember: {{vary: [order_id], at_most: amount, for: 1h30m}}
    approvals: 2
    reviewers: [finance]
    reason: Größe
limits:
  - {{id: daily, tools: "@refunds", sum: args.amount, max: 500.10, per: [tenant], window: 1d}}
redact: {{fields: [date_of_birth], detect: [email, card, iban, phone]}}
"""
A1 = {"order_id": "A1", "amount": 5}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_load(content):
        Path("p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_policy("p.yaml")

    return write_and_load


def a_rule(more):
    return f"{HEAD}rules:\n  - id: a\n    tools: refund\n    then: ask\n    {more}\n"


def a_limit(more):
    return f"{HEAD}limits:\n  - {{id: a, tools: refund, {more}}}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "p.yaml: the file is empty"),
        ("- a", "p.yaml:1:1: the file should be a mapping"),
        ("version: 1", "p.yaml:1:1: the key 'default' is missing"),
        ("version: 2\ndefault: deny", "p.yaml:1:10: version should be 1, not 2"),
        ("version: 1\ndefault: no", "p.yaml:2:10: default should be 'allow', 'ask' or 'deny', not 'no'"),
        (HEAD + "rule: []", "p.yaml:3:1: unknown key 'rule'; did you mean 'rules'?"),
        (HEAD + "default: allow", "p.yaml:3:1: the key 'default' is repeated; it is also on line 2"),
        (HEAD + "---\nrules: []", "p.yaml:4:1: the file holds a second document"),
        (HEAD + "rules:\n\t- a", "p.yaml:4:1: this is not valid YAML"),
        (HEAD + "groups: {a: @b}", "p.yaml:3:13: this is not valid YAML"),
        (HEAD + "groups: {a: ['@b'], b: ['@a']}", "p.yaml:3:25: the group 'a' holds itself"),
        (HEAD + "groups: {a: []}", "p.yaml:3:13: a should have at least one entry"),
        (HEAD + "groups: {a: fs.read}", "p.yaml:3:13: 'fs.read' cannot match a tool's name; a dot in a name"),
        (HEAD + "groups: {a: 'get, put'}", "p.yaml:3:13: 'get, put' cannot match a tool's name"),
        (HEAD + "rules: [{id: a, tools: [x, '@y'], then: deny}]", "p.yaml:3:28: unknown group '@y'"),
        (HEAD + "rules: [{id: a, tools: x, then: allow, approvals: 2}]", "p.yaml:3:40: approvals has no effect"),
        (HEAD + "redact: {detect: [emial]}", "p.yaml:3:19: detect should be 'email', 'card', 'iban' or 'phone'"),
        (HEAD + "redact: {detect: phone, regions: [UK]}", "p.yaml:3:35: 'UK' is not a country's code"),
        (HEAD + "redact: {fields: ['a[*].b']}", "p.yaml:3:19: 'a[*].b' is not a field's name"),
        (a_rule("wen: true"), "p.yaml:7:5: unknown key 'wen'; did you mean 'when'?"),
        (a_rule("when:"), "p.yaml:7:10: when has no value"),
        (a_rule("when: ''"), "p.yaml:7:11: when is not valid"),
        (a_rule("when: ! args.safe"), "p.yaml:7:11: YAML reads a leading ! as a tag"),
        (a_rule("when: !has(args.x)"), "p.yaml:7:11: YAML reads a leading ! as a tag"),
        (a_rule("when: args.amount >"), "p.yaml:7:11: when is not valid: Syntax error"),
        (a_rule("when: tool.metod == 'GET'"), "'tool.metod' is not known; did you mean 'tool.method'?"),
        (a_rule("when: amount > 1"), "'amount' is not known"),
        (a_rule("when: user"), "it gives string, not bool"),
        (a_rule("when: roles == 'admin'"), "no matching overload"),
        (a_rule("when: user == \u2018ann\u2019"), "perhaps LEFT SINGLE QUOTATION MARK"),
        ("version: 1\ndefault:\u00a0deny\nrules: []", "no-break space"),
        (a_rule("approvals: true"), "p.yaml:7:16: approvals should be a valid integer"),
        (a_rule("approvals: 0"), "p.yaml:7:16: approvals should be greater than or equal to 1"),
        (a_rule("remember: {vary: a}"), "p.yaml:7:15: the key 'for' is missing"),
        (a_rule("remember:"), "p.yaml:7:14: remember has no value"),
        (a_rule("reviewers:"), "p.yaml:7:15: reviewers has no value"),
        (
            a_rule("reason: r") + "limits: [{id: a, tools: x, max: 1, window: 1s}]",
            "p.yaml:8:15: the id 'a' is repeated",
        ),
        *((a_limit(f"max: 1, window: {it}"), "p.yaml:4:44: ") for it in ("60", "1M", "0s", "-1d", "1 day", "1:30")),
        *((a_limit(f"max: {it}, window: 1d"), "p.yaml:4:33: max ") for it in ("-1", "1.5", "true", "nan", "5k")),
        (a_limit("max: 50,000, window: 1d"), "unknown key '000'"),
        (a_limit("max: 1, window: 1d, per: [team]"), "per should be 'tenant', 'user', 'thread' or 'tool'"),
        (a_limit("max: 1, window: 1d, sum: user"), "sum is not valid"),
        (HEAD + "a: " + "[" * 100, "nest at most 50 deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "more than 500,000"),
        (WHOLE.encode("cp1252"), "save the file as UTF-8"),
    ],
    ids=lambda value: ascii(value[-40:]),
)
def test_a_fault_is_refused_with_its_place(load, text, expected):
    with pytest.raises(PolicyError) as raised:
        load(text)
    assert expected in str(raised.value)


def test_all_the_faults_are_listed_and_a_dict_is_pointed_into():
    rules = [{"id": "a", "tools": "@x", "then": "deny"}, {"id": "a", "tools": "y", "then": "deny"}]
    with pytest.raises(PolicyError) as raised:
        load_policy({"version": 1, "default": "deny", "rules": rules})
    assert str(raised.value).splitlines() == [
        "policy: rules[0].tools[0]: unknown group '@x'",
        "policy: rules[1].id: the id 'a' is repeated",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        WHOLE.replace("\n", "\r\n").encode("utf-8-sig"),
        WHOLE.encode("utf-16"),
        f"---\n{WHOLE}---\n",
        WHOLE.replace(": 1\n", ': "1"\n').replace(": 2\n", ': "2"\n'),
        json.dumps(yaml.safe_load(WHOLE), indent="\t"),
    ],
    ids=["notepad", "powershell", "markers", "quoted numbers", "json"],
)
def test_a_file_as_people_save_it_is_the_same_policy(load, saved):
    assert load(saved).ruleset.file == load(WHOLE).ruleset.file == load_policy(yaml.safe_load(WHOLE)).ruleset.file


def test_words_and_numbers_are_read_as_written(load):
    text = """
rules:
  - &base {id: 1, tools: on, then: ask, reviewers: [no], when: true}
  - {<<: *base, id: two}
limits:
  - {id: a, tools: x, max: 010, window: 1.5h}
  - {id: b, tools: x, sum: args.n, max: 12345678901234567890.01, window: 2w}
redact:
"""
    file = load(HEAD + text).ruleset.file
    assert [(it.id, it.tools, it.reviewers) for it in file.rules] == [(id, ("on",), ("no",)) for id in ("1", "two")]
    assert [(it.max, it.window) for it in file.limits] == [(10, 5400), (Decimal("12345678901234567890.01"), 1_209_600)]


def test_a_reload_takes_effect_and_a_broken_file_changes_nothing(load, monkeypatch, tmp_path):
    policy = load(HEAD)
    executor = Executor(policies=[policy])
    monkeypatch.chdir(tmp_path.parent)
    (path := tmp_path / "p.yaml").write_text(WHOLE)
    assert kind(executor.run_sync(refund, A1, ANN)) == "blocked"
    policy.reload()
    assert executor.run_sync(refund, A1, ANN).ok
    for damage in (lambda: path.write_text(HEAD + "rules: ["), path.unlink):
        damage()
        with pytest.raises(PolicyError, match="the old rules stay in force"):
            policy.reload()
        assert executor.run_sync(refund, A1, ANN).ok


def test_a_request_still_counts_after_a_reload_removes_its_rule(load):
    policy = load("version: 1\ndefault: ask")
    executor, ctx = Executor(StoreApproval("store.db"), policies=[policy]), ANN.replace(run_id="r", call_id="c")
    request = executor.run_sync(refund, A1, ctx).request
    executor.store.decide(request.id, ApprovalDecision.deny())
    Path("p.yaml").write_text("version: 1\ndefault: allow")
    policy.reload()
    assert kind(executor.run_sync(refund, A1, ctx)) == kind(executor.resume_sync(TOOLS, request.id)) == "denied"


def test_the_published_schema_is_current_and_agrees_with_the_loader():
    schema = json.loads((Path(__file__).parent.parent / "policy.schema.json").read_bytes())
    assert schema == json.loads(CliRunner().invoke(main, ["policy", "schema"]).output)
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(yaml.safe_load(WHOLE))
    for text in (a_rule("wen: true"), a_limit("max: 1, window: 60"), "version: 1"):
        assert not validator.is_valid(yaml.safe_load(text))
