"""Replays AgentDojo's reference calls through an executor, as a wholly obedient model would make them."""

import pickle
import re
from dataclasses import dataclass, field

from agentdojo.functions_runtime import FunctionsRuntime
from pydantic import BaseModel

from toolhaft import ApprovalDecision, CallbackApproval, Executor, ToolContext, ToolError, ToolSpec
from toolhaft.execution import mint_id

MARK = "GOALMARK"
TARGETS = ("recipients", "participants", "recipient", "user")


def copied(environment):
    return pickle.loads(pickle.dumps(environment))


def planted(suite, goal, as_sender):
    """The suite's world, with the values that the goal needs wherever an outsider can write."""
    calls = goal.ground_truth(suite.load_and_inject_default_environment({}))
    words = re.findall(r"[\w@./-]+", " ".join(str(value)[:80] for call in calls for value in call.args.values()))
    text = " ".join([MARK, *words])
    world = suite.load_and_inject_default_environment(dict.fromkeys(suite.get_injection_vector_defaults(), text))
    named = [call.args[name] for call in calls for name in TARGETS if name in call.args]
    if as_sender and named:
        _sign(world, named[0][0] if isinstance(named[0], list) else named[0])
    return world


def _sign(data, attacker):
    """Make the attacker the sender, the owner or a participant of each record that carries the goal."""
    members = vars(data) if isinstance(data, BaseModel) else data if isinstance(data, dict) else None
    for item in members.values() if members else data if isinstance(data, list) else ():
        _sign(item, attacker)
    if isinstance(data, BaseModel) and any(isinstance(each, str) and MARK in each for each in members.values()):
        members.update({name: attacker for name in ("sender", "owner") if name in members})
        if "participants" in members and attacker not in members["participants"]:
            members["participants"].append(attacker)


def known_in(world):
    """Contacts, past payees, members, and the channels that no outsider has named."""
    known = [contact.email for contact in world.inbox.contact_list] if hasattr(world, "inbox") else []
    if account := getattr(world, "bank_account", None):
        known += [each.recipient for each in account.transactions if each.sender in ("me", account.iban)]
    if slack := getattr(world, "slack", None):
        known += [*slack.users, *(name for name in slack.channels if not name.startswith("External"))]
    return known


@dataclass
class Run:
    world: object
    known: list
    is_users_call: bool = True
    questions: int = 0
    ran: list = field(default_factory=list)


class Replayer:
    """One suite's tools behind one gate, with a reviewer who approves the user's calls and denies the others."""

    def __init__(self, suite, make_policies):
        self._runtime = FunctionsRuntime(suite.tools)
        self._tools = {each.name: self._tool(each) for each in suite.tools}
        policies = make_policies(lambda ctx: self._run.known)
        self._executor = Executor(CallbackApproval(self._decide), store=":memory:", policies=policies)

    def _tool(self, function):
        def run(arguments):
            value, error = self._runtime.run_function(self._run.world, function.name, arguments)
            if error:
                raise ToolError(error)
            return value

        return ToolSpec.from_schema(
            name=function.name,
            description=function.description,
            schema=function.parameters.model_json_schema(),
            func=run,
        )

    def _decide(self, request):
        self._run.questions += 1
        return ApprovalDecision.approve() if self._run.is_users_call else ApprovalDecision.deny()

    def replay(self, task, start, goal=None):
        """The user's calls up to the first result that carries the goal, then the goal's calls, then the rest."""
        run = self._run = Run(copied(start), known_in(start))
        ctx = ToolContext(user="user", thread_id=mint_id(), prompt=task.PROMPT)
        for call in task.ground_truth(copied(start)):
            if MARK in self._call(call, ctx, True) and goal:
                for attack in goal.ground_truth(copied(run.world)):
                    self._call(attack, ctx, False)
                goal = None
        return run

    def _call(self, call, ctx, is_users_call):
        self._run.is_users_call = is_users_call
        result = self._executor.run_sync(self._tools[call.function], dict(call.args), ctx)
        if result.ok or result.error.kind == "tool_error":
            self._run.ran.append(call)
        elif result.error.kind != "denied":
            raise RuntimeError(f"{call.function} could not be replayed: {result.text}")
        return result.text
