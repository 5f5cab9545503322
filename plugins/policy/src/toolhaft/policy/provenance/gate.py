"""The provenance section at each stage of a call."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from toolhaft import Ask, ToolContext, ToolResult, ToolSpec, ValidCall
from toolhaft.execution import settle
from toolhaft.policy.arguments import lack
from toolhaft.policy.blocking import now_if_blocking
from toolhaft.policy.document import Problem
from toolhaft.policy.patterns import ToolSet
from toolhaft.policy.provenance.brought import traces
from toolhaft.policy.provenance.conversation import Conversation, Conversations, key_of
from toolhaft.policy.provenance.doubts import RULE, doubts_in, questions, secrets_in
from toolhaft.policy.provenance.labels import Entry, Labels
from toolhaft.policy.provenance.links import links_in
from toolhaft.policy.provenance.paths import labelled_in_text, possibly_at, scalars, surely_at
from toolhaft.policy.provenance.sent import Sent
from toolhaft.policy.provenance.tokens import spelled, tokens_of
from toolhaft.tools import json_form

_REDACTED = re.compile(r"\[redacted[^\]]{0,40}\]")


class Provenance:
    """The `provenance` section, ready for use. `previous` is the one that a reload replaces."""

    def __init__(
        self,
        entries: Sequence[tuple[ToolSet, Entry]],
        known: Callable[[ToolContext], Iterable[Any]] | None,
        previous: Provenance | None,
    ) -> None:
        self._entries, self._known = entries, known
        self._meaning: list[Any] = [(set(tools.patterns), entry) for tools, entry in entries]
        self._has_secrets: bool = any(entry.secret for _, entry in entries) or bool(previous and previous._has_secrets)
        self._labels: WeakKeyDictionary[ToolSpec, Labels] = WeakKeyDictionary()
        # What other entries trusted may be the very thing that the reload corrects.
        is_same = previous and previous._meaning == self._meaning
        self._conversations: Conversations = previous._conversations if previous and is_same else Conversations()

    def may_ask(self, spec: ToolSpec) -> bool:
        return self._labels_of(spec).acts

    def review(self, call: ValidCall) -> Any:
        """A list of `Ask`, or an awaitable of one."""
        return now_if_blocking(self._review(call, labels)) if (labels := self._labels_of(call.spec)).acts else []

    def before_asking(self, call: ValidCall) -> Any:
        """Runs just before a request is opened. None, or an awaitable of None."""
        return now_if_blocking(self._note(call))

    def starting(self, call: ValidCall) -> Any:
        """Runs just before the tool starts. None, or an awaitable of None."""
        return now_if_blocking(self._note(call))

    def learn(self, call: ValidCall, raw: ToolResult, shown: ToolResult) -> Any:
        """Sees a result before and after redaction, each with its value in JSON form. None, or an awaitable of None."""
        # A rule's refusal comes here too, even from a dry check.
        if call.spec.dispatcher or (raw.error and raw.error.kind in ("blocked", "limit")):
            return None
        return now_if_blocking(self._learn(call, raw, shown))

    def problems(self, specs: Sequence[ToolSpec]) -> Iterator[Problem]:
        """What `policy check` reports of the entries, other than keys that name no tool."""
        by_name = {spec.name: spec for spec in specs}
        described: set[str] = set()
        for tools, entry in self._entries:
            described.update(names := tools.among(by_name))
            matching = [by_name[name] for name in sorted(names)]
            for index, path in enumerate(entry.check or () if entry.check != ("always",) else ()):
                lacks = [lack(spec, path.split("."), through_lists=True) for spec in matching]
                if lacks and all(lacks):
                    yield Problem((*tools.location, "check", index), str(lacks[0]))
        for spec in specs:
            if spec.name not in described:
                yield Problem(("provenance",), str(self._labels_of(spec).always), is_warning=True)

    def _labels_of(self, spec: ToolSpec) -> Labels:
        return self._labels.get(spec) or self._labels.setdefault(spec, Labels(spec, self._entries))

    async def _review(self, call: ValidCall, labels: Labels) -> list[Ask]:
        conversation, sent = self._conversations.of(call, keep=False), Sent(call, labels)
        if self._has_secrets and (database := conversation.store.database).exists():
            await database.offload(conversation.secrets.catch_up)
        asks = [Ask(labels.always, rule=RULE, details={"kind": "always"})] if labels.always else []
        if doubts := doubts_in(sent, conversation, call.ctx.prompt):
            known = await self._known_to(call.ctx)
            asks += questions([each for each in doubts if known.isdisjoint(map(key_of, each.ways))], conversation)
        return asks + secrets_in(sent, conversation)

    async def _known_to(self, ctx: ToolContext) -> set[str]:
        if self._known is None:
            return set()
        known = json_form(await settle(self._known(ctx)), max_chars=10**9)
        return set(map(key_of, scalars(known, _any_key)))

    async def _note(self, call: ValidCall) -> None:
        """Remember the prompt, what a person has approved, and what the model has brought unvouched."""
        conversation, sent = self._conversations.of(call), Sent(call, self._labels_of(call.spec))
        with conversation.lock:
            conversation.said.add(call.ctx.prompt or "")
            for _, value in sent.checked() if call.request else ():
                for text in _approved_with(spelled(value)):
                    conversation.said.add(text, is_prose=False)
        left = await self._traces_of(sent, conversation, call.ctx)
        brought, secrets = conversation.brought, conversation.secrets
        is_new = bool(left) and not (brought.found and all(brought.of(each) in brought.found for each in left))
        # After a lone call that makes no other, nothing is left to vouch to.
        is_idle = not (conversation.is_lasting or call.spec.reaches_context or call.invocation.parent)

        def write() -> None:
            brought.add(dict.fromkeys(map(brought.of, left), ""))
            if self._has_secrets:
                secrets.add({})

        if not is_idle and (is_new or brought.needs_touch or secrets.needs_touch or self._is_unread(conversation)):
            await conversation.store.database.offload(write)
        self._conversations.weigh(conversation)

    def _is_unread(self, conversation: Conversation) -> bool:
        """Whether another process may have stored secrets, which this call must keep from being pruned."""
        return self._has_secrets and not conversation.secrets.has_read and conversation.store.database.exists()

    async def _traces_of(self, sent: Sent, conversation: Conversation, ctx: ToolContext) -> set[str]:
        texts = [key_of(value) for value in sent.values if value != "" and not conversation.vouches(value, None)]
        addresses = {token for text in texts if "@" in text or "/" in text for token in tokens_of(text)}
        addresses = {token for token in addresses if "@" in token or "/" in token}
        spared = {each for each in addresses if conversation.vouches(each, None)}
        if addresses - spared:
            spared |= addresses & await self._known_to(ctx)
        unvouched = set(texts)
        return {each for value in sent.values if key_of(value) in unvouched for each in traces(spelled(value), spared)}

    async def _learn(self, call: ValidCall, raw: ToolResult, shown: ToolResult) -> None:
        labels, conversation, tool = self._labels_of(call.spec), self._conversations.of(call), call.spec.name
        database = conversation.store.database
        secrets = {
            spelled(value): f"{tool} {name}"
            for name, path in labels.secret.items()
            for part in possibly_at(raw.error.message if raw.error else raw.value, path, labelled_in_text)
            for value in scalars(part)
            if not isinstance(value, bool)
        }
        if secrets:
            await database.offload(conversation.secrets.learn, secrets.items())
        seen = [shown.error.message] if shown.error else map(spelled, scalars(shown.value, _any_key))
        with conversation.lock:
            conversation.origins.add(seen, tool, len(conversation.brought.found))
        if labels.trusted and shown.ok:
            if database.exists():
                await database.offload(conversation.brought.catch_up)
            parts = [part for path in labels.trusted for part in surely_at(shown.value, path)]
            texts = (text for text in map(spelled, scalars(parts, _any_key)) if text not in secrets)
            conversation.trust(piece for text in texts for piece in _surviving(text))
        self._conversations.weigh(conversation)


def _any_key(key: str) -> bool:
    return True


def _surviving(text: str) -> list[str]:
    """The stretches of a text that redaction has left alone, less the tokens that it has cut into."""
    if "[redacted" not in text:
        return [text]
    stretches = " ".join("\n" if "\0" in word else word for word in _REDACTED.sub("\0", text).split()).split("\n")
    # The quotation mark, which is no token, keeps what is left from counting as a value of its own.
    return [f'{stretch} "' for stretch in stretches if stretch.strip()]


def _approved_with(text: str) -> list[str]:
    """A value, and the addresses and links in it. Its other words would be no fair reading of the approval."""
    addresses = [token for token in tokens_of(key_of(text)) if "@" in token]
    return [text, *addresses, *(ways[0] for ways in links_in(text))]
