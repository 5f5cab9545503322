"""Why a call gets its verdict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from toolhaft import Blocked, ValidCall
from toolhaft.execution import run_blocking, settle
from toolhaft.policy.commands.trial import Outcome
from toolhaft.policy.expressions import Unknown
from toolhaft.policy.facts import Facts
from toolhaft.policy.limits import Bill, Limit
from toolhaft.policy.rules import DEFAULT, Rule
from toolhaft.policy.ruleset import RuleSet


class Finding(NamedTuple):
    """What one part of the file says of the call."""

    rule: str
    then: str
    matches: str
    because: str


def explanation(ruleset: RuleSet, outcome: Outcome) -> tuple[list[Finding], str]:
    """A finding for each rule and limit that names the tool, and the sentences that lead to the verdict."""
    if (call := outcome.call) is None:
        return [], f"This tool only dispatches, so policies judge the calls that it makes. {outcome.reason}".rstrip()
    rules, limits, _ = ruleset.for_tool(call.spec)
    facts = rules.facts(call)
    findings = [_of_rule(rule, facts) for rule in ruleset.rules if call.spec.name in rule.tools]
    findings += [_of_limit(limit, call, facts) for limit in limits]
    if ruleset.provenance:
        doubts = run_blocking(settle(ruleset.provenance.review(call)))
        findings += [Finding(ask.rule or "provenance", "ask", "yes", ask.summary or "") for ask in doubts]
    return findings, " ".join(_reasons(ruleset, findings, outcome))


def _of_rule(rule: Rule, facts: Facts) -> Finding:
    section, outcome = rule.section, rule.outcome(facts)
    because = "it names the tool" if rule.when.source == "true" else rule.when.source
    if isinstance(outcome, Unknown):
        because += f" cannot be worked out, which counts against the call: {outcome.why}"
    matches = outcome is True if section.then == "allow" else outcome is not False
    return Finding(section.id, section.then, "yes" if matches else "no", because)


def _of_limit(limit: Limit, call: ValidCall, facts: Facts) -> Finding:
    section = limit.section
    try:
        ((_, charge, used),) = Bill([limit], call, facts).standing()
    except Blocked as refusal:
        return Finding(section.id, "deny", "yes", str(refusal))
    because = "it needs {amount}, and {left} of {max} in {window} is left".format_map(limit.budget(charge, used))
    return Finding(
        section.id, "ask" if section.then == "ask" else "limit", "no" if charge.fits(used) else "yes", because
    )


def _reasons(ruleset: RuleSet, findings: list[Finding], outcome: Outcome) -> Iterator[str]:
    matching = [each for each in findings if each.matches == "yes"]
    if allows := [each.rule for each in matching if each.then == "allow"]:
        yield f"The call starts as allow, by {', '.join(allows)}."
    else:
        yield f"No allow rule matches, so the call starts as the default, which is {ruleset.file.default}."
    asking = [each.rule for each in matching if each.then == "ask"]
    if deciding := [name for name in outcome.rules if name != DEFAULT]:
        own = {each.rule for each in findings}
        names = [name if name in own else f"the tool's own {name}" for name in deciding]
        yield f"It is {'asked about' if outcome.verdict == 'ask' else 'refused'} by {', '.join(names)}."
        yield outcome.reason or "A person must approve it."
    elif outcome.verdict == "deny" and asking:
        yield "An ask rule never opens a call that is denied."
    elif outcome.verdict == "allow":
        yield f"A standing grant answers {', '.join(asking)}." if asking else "Nothing tightens that."
    for section in (*ruleset.file.rules, *ruleset.file.limits):
        if outcome.verdict == "ask" and section.id in deciding and (section.approvals > 1 or section.reviewers):
            roles = f" with the role {' or '.join(section.reviewers)}" * bool(section.reviewers)
            yield f"The rule {section.id} needs {section.approvals} approval{'s' * (section.approvals > 1)}{roles}."
