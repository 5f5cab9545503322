"""From `create_agent`'s arguments to their routed copies, and to what the definition says of them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from langchain_core.messages import SystemMessage

from toolhaft.guardian import providers, wire
from toolhaft.guardian.agent import Agent
from toolhaft.guardian.canonical import Json, plain
from toolhaft.guardian.credentials import shown
from toolhaft.guardian.definition import framework_record
from toolhaft.guardian.errors import CannotRoute
from toolhaft.guardian.inspection import verdicts
from toolhaft.guardian.inspection.fingerprint import fingerprint_of, own_classes
from toolhaft.guardian.inspection.holdings import attributes
from toolhaft.guardian.inspection.search import Search
from toolhaft.guardian.inspection.settings import Settings
from toolhaft.guardian.inspection.types import bases, class_name, is_a, lineage
from toolhaft.guardian.langchain import offers, stock
from toolhaft.guardian.langchain.checker import CallChecker
from toolhaft.guardian.langchain.copies import is_stock_tool, with_models_replaced
from toolhaft.guardian.langchain.roster import Roster, resolve_model
from toolhaft.guardian.tools import GivenTool, code_record, given

# These attributes hold whole agents, which are recorded under "subagents".
_NESTED = ("_subagents", "_grader_middleware", "_grader", "_resolved_model")


@dataclass
class Part:
    """One agent loop: the agent itself, a sub-agent or a grader. All of them sign as the agent."""

    name: str
    model: Any
    tools: list[Any]
    middleware: list[Any]
    system_prompt: Any
    response_format: Any
    additions: stock.Additions
    checker: CallChecker
    offered: list[tuple[Any, Mapping[str, Any]]]
    """Every tool that a call may offer, with the form in which it is sent."""


class Assembly:
    def __init__(self, agent: Agent) -> None:
        self.roster = Roster(agent)
        self.search = Search()
        self.settings = Settings(self.roster.place_of)
        self.tools: list[GivenTool] = []
        self._middleware: list[Any] = []
        self._subagents: list[Part] = []
        self._compiled: list[tuple[str, Any]] = []

    def part(
        self, name: str, model: Any, tools: Iterable[Any], middleware: Sequence[Any], prompt: Any, response_format: Any
    ) -> Part:
        holder = f"sub-agent {name!r}" if self.roster.holders else "the agent"
        model = self.roster.add(resolve_model(model), holder)
        if is_a(model, providers.EMBEDDINGS):
            raise CannotRoute(f"{holder} needs a chat model")
        tools = [offers.as_langchain_tool(tool) for tool in tools]
        choices = [model]
        routed = [self._routed(each, choices) for each in middleware]
        additions = stock.Additions()
        self.tools += given(tools)
        every_tool = list(tools)
        for place, each in enumerate(routed):
            own = [offers.as_langchain_tool(tool) for tool in getattr(each, "tools", ())]
            self.tools += given(own, f"middleware[{place}].tools")
            every_tool += own
            additions.include(each, model, self.roster.provider)
        self.tools += given(additions.skill_tools or (), "the skills' tools")
        every_tool += [*additions.tools, *(additions.skill_tools or ())]
        offered = [(tool, offers.as_sent(tool, model)) for tool in every_tool]

        disclosed = additions.disclosed_among(every_tool)
        for each in choices:
            self.roster.allow_betas(each, offers.betas_for(each, [sent for _, sent in offered], disclosed))
        response_format = offers.as_strategy(response_format)
        checker = CallChecker(self.roster, additions, response_format, {tool.name for tool in disclosed})
        for tool, sent in offered:
            checker.allow(tool, sent)
        return Part(name, model, tools, routed, prompt, response_format, additions, checker, offered)

    def _routed(self, middleware: Any, choices: list[Any]) -> Any:
        """The middleware to run: the user's own, or a copy if it holds models. Those may become `choices`."""
        holder = f"middleware {class_name(type(middleware))}"
        if not lineage(type(middleware)).isdisjoint(verdicts.CALLERS):
            self.search.check(middleware, "the agent", holder)

        def replace(model: Any) -> Any:
            routed = self.roster.add(model, holder)
            if is_a(middleware, *stock.CHOOSES_THE_MODEL):
                choices.append(routed)
            return routed

        if is_a(middleware, *stock.HOLDS_MODELS):
            middleware = with_models_replaced(middleware, replace)
        elif is_a(middleware, "deepagents.SubAgentMiddleware"):
            middleware = self._with_subagents(copy.copy(middleware))
        elif is_a(middleware, "deepagents.RubricMiddleware"):
            middleware = self._with_grader(copy.copy(middleware))
        self._middleware.append(middleware)
        return middleware

    def _with_subagents(self, middleware: Any) -> Any:
        specs, forks = [], []
        for spec in middleware._subagents:
            if "runnable" in spec:
                self._compiled.append((spec["name"], spec["runnable"]))
                specs.append(spec)
                continue
            stack = list(spec.get("middleware", ()))
            if spec.get("interrupt_on"):  # added here, where it is recorded and comes before the checker
                stack.append(
                    import_module("langchain.agents.middleware").HumanInTheLoopMiddleware(spec["interrupt_on"])
                )
            part = self._subagent(
                spec["name"],
                spec["model"],
                spec["tools"],
                stack,
                spec.get("system_prompt"),
                spec.get("response_format"),
            )
            routed = {"model": part.model, "tools": part.tools, "middleware": [*part.middleware, part.checker]}
            specs.append({**spec, **routed, "interrupt_on": None, "response_format": part.response_format})
            forks += [part] if spec.get("mode") == "fork" else []
        middleware._subagents = specs
        middleware.private_state_keys = middleware.private_state_keys  # its setter compiles the sub-agents again
        for part in forks:  # a fork is shown its parent's `task` tool
            part.checker.allow(middleware.tools[0], offers.as_sent(middleware.tools[0], part.model))
        return middleware

    def _with_grader(self, middleware: Any) -> Any:
        answer = import_module("deepagents.middleware.rubric").GraderResponse
        part = self._subagent(
            "rubric-grader",
            middleware._model,
            middleware._tools,
            middleware._grader_middleware,
            middleware._system_prompt,
            answer,
        )
        middleware._model, middleware._tools = part.model, part.tools
        middleware._grader_middleware = [*part.middleware, part.checker]
        middleware._grader = middleware._resolved_model = None
        return middleware

    def _subagent(self, *arguments: Any) -> Part:
        self._subagents.append(part := self.part(*arguments))
        return part

    def require_all_routed(self) -> None:
        """Search the tools, the middleware and the models' callbacks."""
        search = self.search
        for tool in self.tools:
            tool.claim(search)
            if is_stock_tool(tool.value):
                search.trust(tool.value)
        for middleware in self._middleware:
            search.claim(type(middleware))
            for name, held in attributes(middleware).items():
                if name == "_subagents" and is_a(middleware, "deepagents.SubAgentMiddleware"):
                    search.trust(held)
                elif callable(held) and is_a(held, "builtins.function", "builtins.method", "functools.partial"):
                    search.claim(held)
        for model, subject in self.roster.holders:
            search.check_hooks(model, subject)
        for tool in self.tools:
            tool.check(search)
        for middleware in self._middleware:
            name = shown(class_name(type(middleware)))
            search.check(middleware, f"middleware {name}", name)
        for name, runnable in self._compiled:
            search.check(runnable, f"sub-agent {name!r}", name)

    def describe(self, main: Part) -> Json:
        """The members of the definition, less the graph."""
        parts = {**self._describe_part(main), "toolMatch": "exact"}
        subagents = [
            {
                "name": part.name,
                "model": self.roster.place_of(providers.unbound(part.model)[0]),
                **self._describe_part(part),
            }
            for part in self._subagents
        ]
        subagents += [{"name": name, "runnable": self.settings.of(runnable)} for name, runnable in self._compiled]
        return {**parts, **self.shared(), **({"subagents": subagents} if subagents else {})}

    def shared(self) -> Json:
        packages = ["langchain", "langchain-core", "langgraph", f"langchain-{self.roster.provider}"]
        if any(kind.startswith("deepagents.") for each in self._middleware for kind in lineage(type(each))):
            packages.append("deepagents")
        return {"framework": framework_record("langgraph", packages), "models": self.roster.records()}

    def _describe_part(self, part: Part) -> Json:
        tools, builtin = describe_offered(part.offered)
        for record in tools:
            if others := part.additions.descriptions.get(record["name"], set()) - {record["description"]}:
                record["otherDescriptions"] = sorted(others)
        extension = {
            "builtinTools": builtin,
            "responseFormat": offers.describe_format(part.response_format),
            "outputTools": [*offers.output_tools(part.response_format), *part.additions.output_tools],
            "callSettings": sorted(part.additions.call_settings),
        }
        prompt = part.system_prompt
        return {
            "systemPrompt": plain(prompt.content if isinstance(prompt, SystemMessage) else prompt),
            "tools": tools,
            "middleware": [self._describe_middleware(each) for each in part.middleware],
            "extensions": {"langchain": {key: value for key, value in extension.items() if value}},
        }

    def _describe_middleware(self, middleware: Any) -> Json:
        cls = type(middleware)
        is_nesting = is_a(middleware, "deepagents.SubAgentMiddleware", "deepagents.RubricMiddleware")
        self.settings.bound_models.clear()
        record = {
            "name": middleware.name,
            "class": next(class_name(base) for base in bases(cls) if base not in own_classes(cls)),
            "config": self.settings.config(middleware, _NESTED if is_nesting else ()),
        }
        if self.settings.bound_models and not is_a(middleware, *stock.TAKES_A_CLASSIFIER):
            raise CannotRoute(
                f"middleware {shown(class_name(cls))} holds a model that is bound to another agent, and "
                "an agent's middleware holds only that agent's models.\n"
                "  Fix: Read the bound model from a module global, or call it from a tool."
            )
        return {**record, "fingerprint": fingerprint_of(cls)} if own_classes(cls) else record


def describe_offered(offered: Iterable[tuple[Any, Mapping[str, Any]]]) -> tuple[list[Json], list[Json]]:
    """The records of function tools and of providers' own, each once. Two that share a name are both recorded."""
    tools: dict[str, list[Json]] = {}
    builtin: list[Json] = []
    for tool, sent in offered:
        record = wire.read_tool(sent)
        if record is None:
            builtin += [own] if (own := wire.read_builtin(sent)) not in builtin else []
            if not isinstance(tool, dict):  # the provider defines it, and the user's code runs it
                record = {"name": tool.name, "description": tool.description, "parameters": {}, "settings": {}}
        if record is not None:
            record = offers.as_declared(tool, record) | code_record(tool)
            namesakes = tools.setdefault(record["name"], [])
            # A dict has no code, so beside a namesake it is only that tool as a model was given it.
            if record not in namesakes and not (namesakes and isinstance(tool, dict)):
                namesakes.append(record)
    return [record for namesakes in tools.values() for record in namesakes], builtin
