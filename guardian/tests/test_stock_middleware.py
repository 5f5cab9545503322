"""LangChain's own middleware works, its models are routed, and it is recorded."""

import json

import jsonschema
import langchain.agents.middleware as lc
import langchain_anthropic.middleware as lca
import langchain_openai.middleware as lco
import pytest
from helpers import answer, claude, describe, document, gpt, identity, make, publish, search_docs
from langchain_core.decisions import BaseDecisionModel, ChoiceAnswer, ClassifierResponse
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langchain_openai import OpenAIDecisions, OpenAIEmbeddings
from langchain_openai.decisions.classifier import OpenAIClassifier

import toolhaft
import toolhaft.guardian as ga
from toolhaft.guardian import providers
from toolhaft.integrations.langchain import langchain_middleware
from toolhaft.testing import ToolUse


class AlwaysSmall(BaseDecisionModel):
    model: str = "rules"

    @property
    def _provider(self):
        return "local"

    def _classify(self, state, questions):
        chosen = ChoiceAnswer(type="choice", choice="small", confidence=1.0, probabilities={"small": 1.0})
        return ClassifierResponse(model="rules", answers=dict.fromkeys(questions, chosen))


def router(classifier):
    choices = {"small": lc.ModelChoice(gpt("gpt-4.1-mini"), "easy"), "big": lc.ModelChoice("openai:gpt-5", "hard")}
    return lc.ModelRouterMiddleware(choices=choices, instructions="Pick one.", classifier=classifier)


def models_called(world):
    return [each["model"] for each in world.calls()]


STOCK = {
    "ContextEditingMiddleware": lambda folder: lc.ContextEditingMiddleware(token_count_method="model"),
    "FilesystemFileSearchMiddleware": lambda folder: lc.FilesystemFileSearchMiddleware(root_path=folder),
    "HumanInTheLoopMiddleware": lambda folder: lc.HumanInTheLoopMiddleware({"reset_password": True}),
    "ModelCallLimitMiddleware": lambda folder: lc.ModelCallLimitMiddleware(run_limit=5),
    "ModelFallbackMiddleware": lambda folder: lc.ModelFallbackMiddleware(claude("claude-haiku-4-5")),
    "ModelRefusalMiddleware": lambda folder: lc.ModelRefusalMiddleware(),
    "ModelRetryMiddleware": lambda folder: lc.ModelRetryMiddleware(),
    "PIIMiddleware": lambda folder: lc.PIIMiddleware("api_key", detector=r"sk-[a-zA-Z0-9]{32}"),
    "ProviderToolSearchMiddleware": lambda folder: lc.ProviderToolSearchMiddleware(searchable_tools=["search_docs"]),
    "ShellToolMiddleware": lambda folder: lc.ShellToolMiddleware(folder, startup_commands=["true"]),
    "SummarizationMiddleware": lambda folder: lc.SummarizationMiddleware(claude(), trigger=("fraction", 0.8)),
    "TodoListMiddleware": lambda folder: lc.TodoListMiddleware(),
    "ToolCallLimitMiddleware": lambda folder: lc.ToolCallLimitMiddleware(run_limit=5),
    "ToolErrorMiddleware": lambda folder: lc.ToolErrorMiddleware(lambda error, request: "failed"),
    "ToolRetryMiddleware": lambda folder: lc.ToolRetryMiddleware(retry_on=(OSError,)),
    "ToolSearchMiddleware": lambda folder: lc.ToolSearchMiddleware(searchable_tools=["search_docs"]),
    "native tool search": lambda folder: lc.ToolSearchMiddleware(searchable_tools=["search_docs"], loading="native"),
    "dispatch": lambda folder: lc.ToolSearchMiddleware(searchable_tools=["search_docs"], loading="dispatch"),
    "AnthropicPromptCachingMiddleware": lambda folder: lca.AnthropicPromptCachingMiddleware(),
    "ClaudeBashToolMiddleware": lambda folder: lca.ClaudeBashToolMiddleware(folder),
    "FilesystemClaudeMemoryMiddleware": lambda folder: lca.FilesystemClaudeMemoryMiddleware(root_path=folder),
    "StateClaudeTextEditorMiddleware": lambda folder: lca.StateClaudeTextEditorMiddleware(),
    "StateFileSearchMiddleware": lambda folder: lca.StateFileSearchMiddleware(),
}


@pytest.mark.parametrize("name", STOCK)
def test_stock_middleware_runs_and_is_recorded_the_same_before_and_after_use(world, tmp_path, name):
    middleware = STOCK[name](str(tmp_path))
    agent = make(claude(), [search_docs], middleware=[middleware])
    assert answer(agent) == "done"
    recorded = document(agent)
    jsonschema.validate(recorded, ga.definition_schema())
    assert [each["name"] for each in recorded["middleware"]] == [middleware.name]
    assert describe(claude(), [search_docs], middleware=[STOCK[name](str(tmp_path))]) == recorded
    assert describe(claude(), [search_docs], middleware=[middleware]) == recorded


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (lc.HumanInTheLoopMiddleware({"a": True}), lc.HumanInTheLoopMiddleware({"b": True})),
        (lc.ModelCallLimitMiddleware(run_limit=1), lc.ModelCallLimitMiddleware(run_limit=2)),
        (lc.ToolRetryMiddleware(retry_on=(OSError,)), lc.ToolRetryMiddleware(retry_on=(KeyError,))),
        (lc.ShellToolMiddleware(startup_commands="a"), lc.ShellToolMiddleware(startup_commands="b")),
        (lc.PIIMiddleware("id", detector="a+"), lc.PIIMiddleware("id", detector="b+")),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_stock_setting_changes_the_id(one, other):
    assert identity(middleware=[one]) != identity(middleware=[other])


def test_anthropic_prompt_caching_reaches_the_provider(world):
    agent = make(claude(), [search_docs], middleware=[lca.AnthropicPromptCachingMiddleware()])
    answer(agent)
    body = world.requests[0].body
    assert body["cache_control"] == body["tools"][0]["cache_control"]
    assert document(agent)["extensions"]["langchain"]["callSettings"] == ["cache_control"]


def test_openai_prompt_caching_which_looks_at_the_base_url_still_applies(world, decoy, monkeypatch):
    monkeypatch.setattr(lco.prompt_caching, "_PROMPT_CACHE_HOSTS", {"localhost"})
    model = gpt(base_url=decoy.url.replace("http://127.0.0.1", "https://localhost"))
    answer(make(model, middleware=[lco.OpenAIPromptCachingMiddleware(prompt_cache_key=lambda request: "k")]))
    assert world.requests[0].body["prompt_cache_key"] == "k"


def test_provider_tool_search_works_on_openai(world):
    search = lc.ProviderToolSearchMiddleware(searchable_tools=["search_docs"])
    agent = make(gpt(use_responses_api=True), [search_docs], middleware=[search])
    answer(agent)
    assert world.requests[0].body["tools"][0]["defer_loading"] is True
    assert document(agent)["extensions"]["langchain"]["builtinTools"] == [{"type": "tool_search"}]


def test_tool_search_has_its_embeddings_routed(world):
    embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)
    search = lc.ToolSearchMiddleware(retriever=lc.EmbeddingToolRetriever(embeddings), searchable_tools=["search_docs"])
    world.turns.append(ToolUse("tool_search", {"query": "handbook"}))
    answer(make(tools=[search_docs, publish], middleware=[search]))
    assert "text-embedding-3-small" in models_called(world)
    assert "search_docs" in [each.name for each in world.requests[-1].tools]


def test_a_fallback_is_routed_on_a_copy_and_each_model_is_recorded_once(world):
    @lc.wrap_model_call
    def first_is_down(request, handler):
        if request.model.model_name == "gpt-4.1":
            raise TimeoutError
        return handler(request)

    small = gpt("gpt-4.1-mini")
    fallback = lc.ModelFallbackMiddleware(small, gpt(), gpt("gpt-4.1-mini"))
    agent = make(middleware=[fallback, first_is_down])
    answer(agent)
    assert models_called(world) == ["gpt-4.1-mini"]
    assert fallback.models[0] is small and providers.signer_of(small) is None
    recorded = document(agent)
    assert [each["model"] for each in recorded["models"]] == ["gpt-4.1", "gpt-4.1-mini"]
    assert recorded["middleware"][0]["config"]["models"] == [{"@model": 1}, {"@model": 0}, {"@model": 1}]


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: model | StrOutputParser()], ids=["chat", "chain"])
def test_a_summarizer_is_routed(world, wrap):
    options = {"trigger": ("messages", 2), "keep": ("messages", 1), "summarizer": wrap(gpt("gpt-4.1-nano"))}
    answer(make(middleware=[lc.SummarizationMiddleware(gpt("gpt-4.1-mini"), **options)]), {"messages": ["a", "b", "c"]})
    assert models_called(world) == ["gpt-4.1-nano", "gpt-4.1"]


def test_a_model_that_stock_middleware_keeps_out_of_reach_is_refused():
    model = gpt()
    summarizer = RunnableLambda(lambda messages: model.invoke(messages).text)
    with pytest.raises(TypeError, match=r"SummarizationMiddleware\.summarizer"):
        make(middleware=[lc.SummarizationMiddleware(gpt(), summarizer=summarizer)])


@pytest.mark.parametrize("model", [gpt, claude])
def test_the_tool_selectors_own_call_passes_the_proxy(world, model):
    chosen = {"tools": ["publish"]}
    world.turns.append(json.dumps(chosen) if model is gpt else ToolUse("ToolSelectionResponse", chosen))
    answer(make(model(), [search_docs, publish], middleware=[lc.LLMToolSelectorMiddleware(model=model("small"))]))
    assert models_called(world)[0] == "small"
    assert [each.name for each in world.requests[1].tools] == ["publish"]


def test_the_emulator_is_routed(world):
    world.turns.append(ToolUse("publish", {"summary": "s"}))
    answer(make(tools=[publish], middleware=[lc.LLMToolEmulator(model=gpt("small"))]))
    assert models_called(world) == ["gpt-4.1", "small", "gpt-4.1"]


def test_model_routing_works_with_a_classifier_of_ones_own(world):
    agent = make(middleware=[router(AlwaysSmall())])
    answer(agent)
    assert models_called(world) == ["gpt-4.1-mini"]
    assert {each["model"] for each in document(agent)["models"]} == {"gpt-4.1", "gpt-4.1-mini", "gpt-5"}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_middleware_model_from_another_provider_is_refused():
    for middleware in (lc.ModelFallbackMiddleware(claude()), lc.LLMToolEmulator()):
        with pytest.raises(TypeError, match="one provider"):
            make(middleware=[middleware])


def test_moderation_and_decisions_are_refused_whatever_their_client():
    agent = ga.Guardian().agent("helper", model="gpt-4.1")
    clients = {"http_client": agent.httpx_client(), "http_async_client": agent.httpx_async_client()}
    decisions = OpenAIDecisions(model="d", **clients)
    choices = {"a": lco.ModelChoice(gpt(), "easy"), "b": lco.ModelChoice(gpt(), "hard")}
    holder = lc.AgentMiddleware()
    holder.nested = {"decisions": [decisions]}
    for middleware in (
        lco.OpenAIModerationMiddleware(),
        lco.OpenAIAutoModeMiddleware(tools=["publish"], model=decisions),
        lco.OpenAIModelRouterMiddleware(choices=choices, instructions="Pick.", model=decisions),
        router(OpenAIClassifier(model="d")),
        lc.AutoModeMiddleware(tools=["publish"], classifier=OpenAIClassifier(model="d")),
        holder,
    ):
        with pytest.raises(TypeError, match="moderation or Decisions API"):
            make(middleware=[middleware])


def test_claudes_tools_are_recorded_as_sent_with_their_betas(world):
    fetch = {"type": "web_fetch_20250910", "name": "web_fetch"}
    stack = [
        lca.StateClaudeMemoryMiddleware(),
        lc.ModelFallbackMiddleware(claude("claude-haiku-4-5")),
        lc.SummarizationMiddleware(claude("claude-small")),
    ]
    agent = make(claude(betas=["own-2027"]), [fetch], middleware=stack)
    answer(agent)
    recorded = document(agent)
    added = ["context-management-2025-06-27", "web-fetch-2025-09-10"]
    assert [each["settings"].get("betas") for each in recorded["models"]] == [sorted(["own-2027", *added]), added, None]
    assert recorded["extensions"]["langchain"]["builtinTools"] == [fetch, {"type": "memory_20250818", "name": "memory"}]
    assert sorted(world.requests[0].headers["anthropic-beta"].split(",")) == recorded["models"][0]["settings"]["betas"]


def test_betas_that_come_from_settings_are_recorded_and_a_servers_token_is_not(world):
    servers = [{"type": "url", "url": "http://127.0.0.1/mcp", "name": "m", "authorization_token": "hunter2"}]
    agent = make(claude(mcp_servers=servers, default_headers={"x-team-secret": "hunter2"}))
    assert answer(agent) == "done"
    assert document(agent)["models"][0]["settings"]["betas"] == ["mcp-client-2025-11-20"]
    assert "hunter2" not in json.dumps(document(agent))


def test_a_providers_tool_is_refused_for_the_other_providers_model():
    search = {"type": "web_search_20260209", "name": "web_search"}
    for model, options in (
        (gpt(), {"tools": [search]}),
        (claude(), {"tools": [{"type": "web_search"}]}),
        (gpt(), {"middleware": [lca.StateClaudeTextEditorMiddleware()]}),
    ):
        with pytest.raises(TypeError, match="would not send the provider's tool"):
            make(model, **options)


def test_openais_own_tool_is_recorded_whole_and_passes_the_proxy(world):
    search = {"type": "web_search", "search_context_size": "low"}
    agent = make(tools=[search])
    answer(agent)
    assert document(agent)["extensions"]["langchain"]["builtinTools"] == [search]
    assert (world.requests[0].wire, world.requests[0].body["tools"]) == ("openai_responses", [search])


def test_toolhafts_own_middleware_is_recorded_and_runs_with_a_store_that_is_in_use(world):
    @toolhaft.tool(confirm=True)
    def pay(amount: int) -> str:
        """Pay."""
        return "paid"

    executor = toolhaft.Executor(approval=(port := toolhaft.StoreApproval()))
    stack = [toolhaft.bind_approval("langchain", port), langchain_middleware([pay], executor=executor)]
    before = identity(middleware=stack)
    assert executor.run_sync(pay.spec, {"amount": 1}).error.kind == "pending"
    assert identity(middleware=stack) == before
    assert answer(make(middleware=stack)) == "done"
    assert [each.name for each in world.requests[0].tools] == ["pay"]
