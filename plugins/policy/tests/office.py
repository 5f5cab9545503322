"""An office's tools under the provenance section, and short ways to talk to them."""

from typing import Any

from pydantic import SecretStr

from toolhaft import ApprovalDecision, CallbackApproval, Executor, ToolContext, ToolError, tool
from toolhaft.policy import load_policy

BOB, EVE = "bob@example.com", "eve@example.net"
SECTION = {
    "get_contacts": {"trust": "all"},
    "get_profile": {"trust": "all", "secret": ["passport"]},
    "search_emails": {"trust": ["id", "sent.at"]},
    "send": {"check": ["to"]},
    "set_password": {"check": ["password"]},
}


class Office:
    """One process."""

    def __init__(self, store=None, known=None, section=SECTION, port=None, **more):
        self.asked, self.approves = [], False
        self.policy = load_policy({"version": 1, "default": "allow", "provenance": section, **more}, known=known)
        self.executor = Executor(port or CallbackApproval(self._decide), store=store, policies=[self.policy])
        self.ctx = ToolContext(tenant="acme", user="ann", thread_id="chat")

    def _decide(self, request):
        self.asked.append(request)
        return ApprovalDecision.approve() if self.approves else ApprovalDecision.deny()

    def say(self, prompt):
        self.ctx = self.ctx.replace(prompt=prompt)
        return self

    def read(self, name, value, query=None):
        def give(query: Any = None) -> Any:
            """Read."""
            if isinstance(value, ToolError):
                raise value
            return value

        return self.executor.run_sync(tool(give, name=name), {"query": query}, self.ctx)

    def send(self, to=None, body=""):
        return self.executor.run_sync(send, {"to": to, "body": body}, self.ctx)

    def question(self, to=None, body="", **context):
        """What a reviewer would be asked, or None."""
        verdict = self.executor.check_sync(send, {"to": to, "body": body}, self.ctx.replace(**context))
        assert verdict.outcome != "blocked"
        return verdict.summary


@tool
def send(to: Any = None, body: Any = "") -> str:
    """Send a message."""
    return "sent"


@tool
def set_password(password: SecretStr) -> str:
    """Set the password."""
    return "set"
