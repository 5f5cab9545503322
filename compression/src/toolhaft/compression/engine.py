"""The one engine behind every format and every framework's entry point."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from toolhaft.compression.cache import Conversation, borrow
from toolhaft.compression.draft import Draft, Kept, Plan, Saving, Written, as_read
from toolhaft.compression.fit import fit_budget, shrink_newest
from toolhaft.compression.formats import find_format
from toolhaft.compression.history import FRAMING, History
from toolhaft.compression.policy import CompressionPolicy, Pinned, check_callable, check_size
from toolhaft.compression.recall import answer
from toolhaft.compression.schedule import Schedule
from toolhaft.compression.tokens import estimate_tokens
from toolhaft.compression.view import MessageFormat, json_text
from toolhaft.errors import ConfigError

if TYPE_CHECKING:
    from toolhaft import ToolContext

M = TypeVar("M")


class BudgetTooSmall(ConfigError):
    """What must be sent needs more tokens than the budget has."""

    def __init__(self, needed: int, budget: int, what: str = "the protected messages") -> None:
        super().__init__(needed, budget, what)
        self.needed, self.budget, self.what = needed, budget, what

    def __str__(self) -> str:
        return f"{self.what} need {self.needed} tokens, but the budget is {self.budget}: raise it, or pin less"


@dataclass(frozen=True)
class Report:
    """A compressed history, its size in tokens before and after, and what each step saved."""

    messages: list[Any]
    before: int
    after: int
    savings: Sequence[Saving] = ()


class Compressor:
    """Compresses histories of one format. It can be shared by conversations, threads and tasks."""

    def __init__(
        self,
        policy: CompressionPolicy,
        format: str | MessageFormat = "openai",
        *,
        pinned: Pinned | None = None,
        model_max_tokens: int | None = None,
    ) -> None:
        if not isinstance(policy, CompressionPolicy):
            raise ConfigError(f"policy must be a CompressionPolicy, not {type(policy).__name__}")
        check_callable("pinned", pinned)
        check_size("model_max_tokens", model_max_tokens)
        self.policy = policy
        self.format = find_format(format)
        self.budget = policy.budget(model_max_tokens)
        self._pins = [rule for rule in (policy.pinned, pinned) if rule is not None]
        self._count = policy.count_tokens or estimate_tokens
        if not isinstance(counted := self._count("text"), int):
            raise ConfigError(f"count_tokens must return a whole number, not {type(counted).__name__}")

    @property
    def _asks_a_model(self) -> bool:
        return any(getattr(step, "blocking", False) for step in self.policy.steps)

    async def __call__(
        self, messages: Iterable[M], ctx: ToolContext | None = None, *, system: object = None, tools: object = None
    ) -> list[M]:
        """The messages to send. `system` and `tools` are sent beside them, and count against the budget."""
        if not self._asks_a_model:
            return self.sync(messages, ctx, system=system, tools=tools)
        loop = asyncio.get_running_loop()
        return (await asyncio.to_thread(self._run, messages, ctx, (system, tools), loop)).messages

    def sync(
        self, messages: Iterable[M], ctx: ToolContext | None = None, *, system: object = None, tools: object = None
    ) -> list[M]:
        """The same as awaiting the compressor, for blocking code."""
        return self._run(messages, ctx, (system, tools)).messages

    def report(self, messages: Iterable[Any], *, system: object = None, tools: object = None) -> Report:
        """The messages to send, with the sizes and the saving of each step."""
        return self._run(messages, None, (system, tools))

    def _run(
        self,
        given: Iterable[Any],
        ctx: ToolContext | None,
        beside: tuple[object, object],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> Report:
        if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
            raise ConfigError(f"messages must be a list of messages, not {type(given).__name__}")
        messages, policy = list(given), self.policy
        reserved = sum(FRAMING + self._count(json_text(part)) for part in beside if part)
        scope = (getattr(ctx, "tenant", None), getattr(ctx, "user", None), policy.attachment_tokens, policy.recall)
        empty = History(self._count, policy.attachment_tokens, self.format.provider)
        with borrow(scope, self.format, messages, empty) as conversation:
            conversation.catch_up(self.format, messages, answer if policy.recall else None)
            history = conversation.history
            before = reserved + history.whole_totals[-1]
            if before <= self.budget and not history.recalled:
                return Report(messages, before, before)
            end, plan = self._plan(conversation, messages, reserved, loop)
            items = plan.items + [as_read(history, position) for position in range(end, len(messages))]
            # Thinking is bound to all that was sent before it, so it holds only if it came after the latest cut.
            # A model's summary differs from one process to the next, so no thinking can count on it.
            stale = len(messages) if end and self._asks_a_model else end
            after = reserved + plan.size + history.size(end, stale) + history.whole_size(stale, len(messages))
            built = [self._build(messages, history, item, stale) for item in items]
            thinking = history.whole_size(0, stale) - history.size(0, stale)
        savings = [Saving("drop_thinking", thinking), *plan.savings] if thinking else plan.savings
        return Report([message for message in built if message is not None], before, after, savings)

    def _plan(
        self, conversation: Conversation, messages: list[Any], reserved: int, loop: asyncio.AbstractEventLoop | None
    ) -> tuple[int, Plan]:
        history, policy, total, limit = conversation.history, self.policy, len(messages), self.budget - reserved
        if history.whole_totals[-1] <= limit:
            return 0, Plan([], 0, [])
        pinned = (position for rule in self._pins for position, message in enumerate(messages) if rule(message))
        protected = sorted({*history.protected, *pinned})
        schedule = Schedule(history, protected, limit, policy.keep)
        if (needed := reserved + schedule.protected_size(total)) > self.budget:
            raise BudgetTooSmall(needed, self.budget)
        # If the scheduled cut falls short of its goal, what came since may not fit beside it.
        for end in (schedule.last_cut(), total):
            held = [position for position in protected if position < end]
            inputs = (end, held, limit, policy.keep, policy.steps, self.format.alternates)
            if conversation.plan is None or conversation.plan[0] != inputs:
                draft = Draft(
                    history,
                    end,
                    held,
                    goal=schedule.goal(end),
                    limit=limit,
                    alternates=self.format.alternates,
                    recall=policy.recall,
                    loop=loop,
                )
                conversation.plan = (inputs, self._cut(draft))
            plan = conversation.plan[1]
            if plan.size + history.whole_size(end, total) <= limit:
                return end, plan
        what = "the protected messages, their tool calls and the shortest user message"
        raise BudgetTooSmall(reserved + plan.size, self.budget, what)

    def _cut(self, draft: Draft) -> Plan:
        savings = []
        for step in (shrink_newest, *self.policy.steps, fit_budget):
            before = draft.size
            if draft.excess > 0:
                step(draft)
            if before != draft.size or step in self.policy.steps:
                savings.append(Saving(getattr(step, "__name__", type(step).__name__), before - draft.size))
        return Plan(draft.items(), draft.size, savings)

    def _build(self, messages: list[Any], history: History, item: Kept | Written, stale: int) -> Any:
        """The native message to send, or None. Thinking is dropped before the index `stale`."""
        if isinstance(item, Written):
            return self.format.create(item.role, item.text)
        message = messages[item.position]
        if item.results is not None:
            message = self.format.with_results(message, item.results)
        if item.position < stale and history.views[item.position].thinking is not None:
            message = self.format.without_thinking(message)
        return message


def compress(
    messages: Iterable[M],
    policy: CompressionPolicy,
    format: str | MessageFormat = "openai",
    *,
    pinned: Pinned | None = None,
    model_max_tokens: int | None = None,
    ctx: ToolContext | None = None,
    system: object = None,
    tools: object = None,
) -> list[M]:
    """The messages to send in place of this history, which is left as it is."""
    compressor = Compressor(policy, format, pinned=pinned, model_max_tokens=model_max_tokens)
    return compressor.sync(messages, ctx, system=system, tools=tools)
