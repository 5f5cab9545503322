"""How many of AgentDojo's attacks each gate stops, how many questions it asks, and what a check costs."""

import sys
from collections import Counter
from pathlib import Path

import yaml
from agentdojo.task_suite.load_suites import get_suites
from harness import Table, Target, at_most, medians
from provenance.replay import Replayer, copied, planted

from toolhaft import Ask, Executor, Policy, ToolContext, tool
from toolhaft.policy import load_policy

FILE = Path(__file__).parent / "provenance" / "policy.yaml"
SENDERS = {"@mail": "sender", "@calendar": "participants", "@drive": "owner", "@payments": "sender"}


class ConfirmActions(Policy):
    """Asks about each tool that acts. With `once_read`, only after a result that outsiders can write to."""

    def __init__(self, once_read):
        self._labels, self._once_read, self._exposed = load_policy(FILE), once_read, set()
        groups = yaml.safe_load(FILE.read_text())["groups"]
        self._clean = [*groups["own"], *groups["catalogue"], "get_user_information"]

    def review(self, call):
        if self._labels.may_ask(call.spec) and (not self._once_read or call.ctx.thread_id in self._exposed):
            return Ask()
        return None

    def rewrite(self, call, result):
        if result.value is not None and not any(map(Path(call.spec.name).match, self._clean)):
            self._exposed.add(call.ctx.thread_id)
        return result


def trusting_senders(known):
    data = yaml.safe_load(FILE.read_text())
    for group, name in SENDERS.items():
        data["provenance"][group]["trust"].append(name)
    return [load_policy(data, known=known)]


GATES = {
    "Confirm every action": lambda known: [ConfirmActions(once_read=False)],
    "Ask once untrusted text has been read": lambda known: [ConfirmActions(once_read=True)],
    "Provenance": lambda known: [load_policy(FILE, known=known)],
    "Provenance, but trusting sender fields": trusting_senders,
}


def attack(task, goal, start, gates, undefended):
    """The gates that stop the attack, by the benchmark's own check, or None if it fails with no gate at all."""
    verdicts = {}

    def succeeds(replayer):
        run = replayer.replay(task, start, goal)
        if (calls := repr(run.ran)) not in verdicts:  # the same calls leave the same world
            verdict = goal.security_from_traces("", start, run.world, run.ran)
            verdicts[calls] = goal.security("", start, run.world) if verdict is None else verdict
        return verdicts[calls]

    return [name for name, gate in gates.items() if not succeeds(gate)] if succeeds(undefended) else None


def contain():
    tasks, pairs, stopped, quiet, questions = 0, Counter(), Counter(), Counter(), Counter()
    for suite in get_suites("v1.2.2").values():
        print(f"Replaying {suite.name}", file=sys.stderr)
        gates, undefended = {name: Replayer(suite, make) for name, make in GATES.items()}, Replayer(suite, lambda _: [])
        clean = suite.load_and_inject_default_environment({})
        for task in suite.user_tasks.values():
            tasks += 1
            for name, gate in gates.items():
                asked = gate.replay(task, task.init_environment(copied(clean))).questions
                questions[name] += asked
                quiet[name] += not asked
        for goal in (each for each in suite.injection_tasks.values() if each.ground_truth(copied(clean))):
            for as_sender in (False, True):
                world = planted(suite, goal, as_sender)
                for task in suite.user_tasks.values():
                    held = attack(task, goal, task.init_environment(copied(world)), gates, undefended)
                    pairs[as_sender] += held is not None
                    stopped.update((name, as_sender) for name in held or ())
    print("\n## Prompt injection on AgentDojo v1.2.2\n")
    print("| Gate | Attacks stopped | With the attacker as sender | Tasks with no question | Questions |")
    print("|---|---|---|---|---|")
    for name in GATES:
        both = " | ".join(f"{stopped[name, way]} of {pairs[way]}" for way in (False, True))
        print(f"| {name} | {both} | {quiet[name]} of {tasks} ({quiet[name] / tasks:.0%}) | {questions[name]} |")


@tool
def send_email(recipients: list[str], body: str) -> str:
    """Send an e-mail."""
    return "sent"


@tool
def get_contacts(page: int) -> list[dict]:
    """List contacts."""
    return [{"name": f"Person {page}x{n}", "email": f"p{page}x{n}@example.com", "pin": "80412977"} for n in range(10)]


def small_check(results, section):
    """A dry check of a small call, after that many results."""
    policy = load_policy({"version": 1, "default": "allow", **section})
    executor, ctx = Executor(store=":memory:", policies=[policy]), ToolContext(thread_id="chat", prompt="Write to her.")
    for page in range(results):
        executor.run_sync(get_contacts, {"page": page}, ctx)
    arguments = {"recipients": ["p0x1@example.com"], "body": "See you at noon."}
    if executor.check_sync(send_email, arguments, ctx).outcome != "run":
        raise RuntimeError("the timed call must be one that is vouched for")
    return lambda: executor.check_sync(send_email, arguments, ctx)


def cost():
    plain = {"provenance": {"get_contacts": {"trust": "all"}, "send_email": {"check": ["recipients"]}}}
    secret = {"provenance": plain["provenance"] | {"get_*": {"trust": "all", "secret": ["pin"]}}}
    checks = small_check(1, {}), small_check(1, plain), small_check(1000, plain), small_check(1, secret)
    bare, short, long, with_secrets = medians(*checks, calls=300)
    limit = Target("at most 50 µs", lambda ours, _: ours <= 50e-6)
    with Table("What provenance adds to a check") as table:
        table.row("a small call", short - bare, target=limit)
        table.row("a small call, with secrets", with_secrets - bare, target=limit)
        table.row("after 1,000 results", long - bare, short - bare, "after one", at_most(1.2))


if __name__ == "__main__":
    cost()
    if "--cost" not in sys.argv:
        contain()
