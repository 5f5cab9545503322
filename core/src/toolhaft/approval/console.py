"""Asks at the terminal."""

from __future__ import annotations

import json
import sys
import threading
from typing import TextIO

from toolhaft.approval.ports import call_patiently
from toolhaft.concurrency import ForkSafeLock
from toolhaft.errors import InvalidArguments
from toolhaft.store import ApprovalDecision, ApprovalRequest

# Parallel calls share one terminal, and an answer must meet the question that it was typed for.
_terminal = ForkSafeLock()


def printable(text: str) -> str:
    """`text` with control, invisible and direction-changing characters written as escapes."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


class ConsoleApproval:
    """Reads y, n or e (edit) from standard input, and asks on standard error. End of input is a no."""

    def __init__(
        self, *, reviewer: str | None = None, input: TextIO | None = None, output: TextIO | None = None
    ) -> None:
        self.reviewer = reviewer
        self._input = input
        self._output = output

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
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
        lines += [f"Asked by the rule: {request.rule}"] * (request.rule != "confirm")
        lines += [f"The last edit could not run: {request.returned}"] * bool(request.returned)
        lines += json.dumps(request.arguments, indent=2, ensure_ascii=False).split("\n")
        self._say("\n" + "\n".join(map(printable, lines)) + "\n")
        while (answer := self._ask("Run it? [y]es, [n]o, [e]dit: ")) is not None:
            word, _, reason = answer.partition(" ")
            if answer.lower() in ("y", "yes"):
                return ApprovalDecision.approve(reviewer=self.reviewer)
            if word.lower() in ("n", "no", ""):
                return ApprovalDecision.deny(reason or None, self.reviewer)
            if answer.lower() in ("e", "edit") and (edit := self._ask("All the arguments, as one line of JSON: ")):
                try:
                    return ApprovalDecision.approve(request.check_edit(edit), self.reviewer)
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
