"""What LangChain's and Deep Agents' own middleware holds, and what it adds to a call as the agent runs."""

from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import combinations
from typing import Any

from langchain.agents.middleware import ModelRequest

from toolhaft.guardian.inspection.holdings import captured
from toolhaft.guardian.inspection.types import is_a

CHOOSES_THE_MODEL = ("langchain.ModelFallbackMiddleware", "langchain.ModelRouterMiddleware")
HOLDS_MODELS = (
    *CHOOSES_THE_MODEL,
    "langchain.SummarizationMiddleware",
    "langchain.LLMToolSelectorMiddleware",
    "langchain.LLMToolEmulator",
    "langchain.ToolSearchMiddleware",
    "deepagents._DeepAgentsSummarizationMiddleware",
    "deepagents.SummarizationToolMiddleware",
)
TAKES_A_CLASSIFIER = ("langchain.ModelRouterMiddleware", "langchain.AutoModeMiddleware")
_CLAUDE_FILE_TOOLS = (
    "langchain_anthropic._StateClaudeFileToolMiddleware",
    "langchain_anthropic._FilesystemClaudeFileToolMiddleware",
)
_ANTHROPIC_CACHING = (
    "langchain_anthropic.AnthropicPromptCachingMiddleware",
    "deepagents._LazyAnthropicPromptCachingMiddleware",
)
_REWORDED = ("grep", "glob", "execute")


@dataclass
class Additions:
    """What a stack of middleware may put into a call."""

    tools: list[Any] = field(default_factory=list)
    call_settings: set[str] = field(default_factory=set)
    """Keys that it sets on a call or on a tool. They steer caching and loading, and not what the model can do."""
    output_tools: list[str] = field(default_factory=list)
    descriptions: dict[str, set[str]] = field(default_factory=dict)
    """The other descriptions that it gives a tool."""
    skill_tools: list[Any] | None = None
    """With Deep Agents' skills: the tools that reading a skill brings into the conversation."""
    defers_tools: bool = False

    def disclosed_among(self, tools: list[Any]) -> list[Any]:
        """What reading a skill may add to the conversation: its own tools, and those whose loading is deferred."""
        if self.skill_tools is None:
            return []
        made = [tool for tool in tools if not isinstance(tool, dict)]
        deferred = [tool for tool in made if self.defers_tools or (tool.extras or {}).get("defer_loading")]
        return self.skill_tools + deferred

    def include(self, middleware: Any, model: Any, provider: str) -> None:
        if is_a(middleware, *_ANTHROPIC_CACHING) and provider == "anthropic":
            self.call_settings.add("cache_control")
        if is_a(middleware, "langchain_openai.OpenAIPromptCachingMiddleware") and provider == "openai":
            self.call_settings.add("prompt_cache_key")
        if is_a(middleware, "langchain.ProviderToolSearchMiddleware", "langchain.ToolSearchMiddleware"):
            self.call_settings.add("defer_loading")
            self.defers_tools = True
            if getattr(middleware, "loading", "native") == "native":
                search = import_module("langchain.agents.middleware.provider_tool_search")
                self.tools.append(dict(search._SERVER_TOOL_SEARCH_TOOLS[provider]))
        if is_a(middleware, *_CLAUDE_FILE_TOOLS):
            self.tools.append({"type": middleware.tool_type, "name": middleware.tool_name})
        if is_a(middleware, "langchain_anthropic.ClaudeBashToolMiddleware"):
            bash = import_module("langchain_anthropic.middleware.bash")
            self.tools.append({"type": bash.BASH_TOOL_TYPE, "name": bash.BASH_TOOL_NAME})
        if is_a(middleware, "langchain.LLMToolSelectorMiddleware"):
            self.output_tools.append("ToolSelectionResponse")
        if is_a(middleware, "deepagents.SkillsMiddleware"):
            self.call_settings.add("defer_loading")
            self.skill_tools = []
            with suppress(AttributeError, KeyError):  # a resolver of the user's gives its tools only as it runs
                self.skill_tools += dict(captured(middleware._skill_tool_resolver))["by_name"].values()
        if is_a(middleware, "deepagents.FilesystemMiddleware"):
            self._include_rewordings(middleware, model)

    def _include_rewordings(self, middleware: Any, model: Any) -> None:
        """It words `grep` and `execute` by which of the other tools a call offers."""
        tools = [tool for tool in middleware.tools if tool.name in _REWORDED]
        for size in range(1, len(tools) + 1):
            for offered in combinations(tools, size):
                request: Any = ModelRequest(model=model, messages=[], tools=list(offered))
                for tool in middleware._filter_unsupported_tools_and_apply_prompt(request).tools:
                    self.descriptions.setdefault(tool.name, set()).add(tool.description)
