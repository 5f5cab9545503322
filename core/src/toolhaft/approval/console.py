"""Asks at the terminal."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Sequence
from typing import TextIO

from toolhaft.approval.ports import call_patiently
from toolhaft.concurrency import ForkSafeLock
from toolhaft.errors import ApprovalPending, InvalidArguments
from toolhaft.store import ApprovalDecision, ApprovalRequest

# Parallel calls share one terminal, and an answer must meet the question that it was typed for.
_terminal = ForkSafeLock()


def printable(text: str) -> str:
    """`text` with control, invisible and direction-changing characters written as escapes."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def standing_of(request: ApprovalRequest) -> list[str]:
    """Sentences for a reviewer: which rules ask and what they demand, who has approved, and why it came back."""
    lines = []
    for ask in request.asks:
        roles = f" with the role {' or '.join(ask.reviewers)}" if ask.reviewers else ""
        demand = f", and needs {ask.approvals} approval{'s' * (ask.approvals > 1)}{roles}"
        if ask.rule != "confirm" or roles or ask.approvals > 1:
            lines.append(f"The rule {ask.rule} asks{demand if roles or ask.approvals > 1 else ''}.")
        if request.can_remember and ask.remember:
            lines.append(f"If remembered: {ask.remember}.")
    if voters := [vote.reviewer or "someone unnamed" for vote in request.votes]:
        lines.append(f"Approved so far by {', '.join(voters)}{', with an edit' * (request.edit is not None)}.")
    return lines + [f"The last edit could not run: {request.returned}"] * bool(request.returned)


class ConsoleApproval:
    """Reads y, n, e (edit) or r (remember) from standard input, and asks on standard error. End of input is a no."""

    def __init__(
        self,
        *,
        reviewer: str | None = None,
        roles: Sequence[str] = (),
        input: TextIO | None = None,
        output: TextIO | None = None,
    ) -> None:
        self.reviewer = reviewer
        self.roles = roles
        self._input = input
        self._output = output

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        if any(vote.reviewer == self.reviewer for vote in request.votes):
            raise ApprovalPending(request, pause=False)
        abandoned = threading.Event()

        def converse(request: ApprovalRequest) -> ApprovalDecision | None:
            with _terminal:
                return None if abandoned.is_set() else self._converse(request)

        try:
            decision: ApprovalDecision = await call_patiently(converse, request)
        finally:
            abandoned.set()
        return decision

    def _converse(self, request: ApprovalRequest) -> ApprovalDecision:
        who = " for " + "/".join(filter(None, (request.tenant, request.user))) if request.tenant or request.user else ""
        lines = [f"Approval needed: {request.tool}{who}", *filter(None, [request.summary])]
        lines += standing_of(request)
        lines += json.dumps(request.arguments, indent=2, ensure_ascii=False).split("\n")
        self._say("\n" + "\n".join(map(printable, lines)) + "\n")
        choices = "[y]es, [n]o, [e]dit" + (", [r]emember" if request.can_remember else "")
        while (answer := self._ask(f"Run it? {choices}: ")) is not None:
            word, _, reason = answer.partition(" ")
            remember = request.can_remember and answer.lower() in ("r", "remember")
            if remember or answer.lower() in ("y", "yes"):
                return ApprovalDecision.approve(reviewer=self.reviewer, roles=self.roles, remember=remember)
            if word.lower() in ("n", "no", ""):
                return ApprovalDecision.deny(reason or None, self.reviewer)
            if answer.lower() in ("e", "edit") and (edit := self._ask("All the arguments, as one line of JSON: ")):
                try:
                    return ApprovalDecision.approve(request.check_edit(edit), self.reviewer, roles=self.roles)
                except InvalidArguments as error:
                    self._say(printable(str(error)) + "\n")
        return ApprovalDecision.deny("Nobody answered at the terminal.", self.reviewer)

    def _say(self, text: str) -> None:
        print(text, end="", file=self._output or sys.stderr, flush=True)

    def _ask(self, prompt: str) -> str | None:
        self._say(prompt)
        source = self._input or sys.stdin
        line = source.readline()
        if not line or not source.isatty():
            self._say(printable(line.strip()) + "\n")
        return line.strip() if line else None
