import inspect
import sqlite3
from contextlib import closing
from typing import Annotated, Any, Generic, TypeVar

import pytest
from pydantic import BaseModel
from typing_extensions import TypeAliasType

from toolhaft import (
    Depends,
    Executor,
    Hidden,
    RunLimits,
    ToolContext,
    ToolDefinitionError,
    ToolError,
    ToolUsageError,
    tool,
    use_context,
)
from toolhaft.tools import DefaultConfirm

T = TypeVar("T")


def double(n: int) -> int:
    return n * 2


@pytest.mark.parametrize("rule", [{"confirm": True}, {"guards": [bool]}, {"after": [str]}, {"max_calls": 1}])
def test_a_direct_call_of_a_tool_with_a_rule_is_refused(rule):
    checked = tool(double, **rule)
    for call in (checked, inspect.unwrap(checked)):
        with pytest.raises(ToolUsageError, match=f"declares {next(iter(rule))}.*export_tools"):
            call(2)
    assert checked.unchecked(2) == tool(double, timeout=1)(2) == 4


async def test_so_is_one_of_an_async_method_with_injected_parameters():
    class Bank:
        @tool
        async def read(self, account: Annotated[str, Hidden()], db: dict = Depends(dict)) -> str:  # noqa: B008
            return account

    with pytest.raises(ToolUsageError, match="Hidden, Depends"):
        await Bank().read("other")
    assert await Bank().read.unchecked("own") == "own"


def test_a_rule_that_is_falsy_still_counts():
    class Unlisted(set):
        def __call__(self, args):
            return args.n not in self

    assert Executor().check_sync(tool(double, confirm=Unlisted()), {"n": 1}).outcome == "ask"
    assert Executor().check_sync(tool(double, guards=[Unlisted([1])]), {"n": 1}).outcome == "blocked"


def test_replace_adds_rules_and_drops_them_only_by_name():
    strict = tool(double, guards=[lambda args: args.n > 0], after=[str], confirm=lambda args: args.n > 5, max_calls=2)
    more = strict.spec.replace(
        guards=[lambda args: args.n < 9], after=[len], confirm=lambda args: args.n == 1, max_calls=7
    )
    outcomes = [Executor().check_sync(more, {"n": n}).outcome for n in (0, 1, 2, 6, 9)]
    assert outcomes == ["blocked", "ask", "run", "ask", "blocked"] and more.max_calls == 2
    assert Executor().run_sync(more, {"n": 5}).value == 2
    assert more.replace(drop=["guards", "after", "max_calls"], confirm=False).declared_rules == []


def test_a_chosen_confirm_takes_the_place_of_a_default_one():
    spec = tool(double, confirm=DefaultConfirm()).spec.replace(confirm=lambda args: args.n > 5)
    assert [Executor().check_sync(spec, {"n": n}).outcome for n in (1, 6)] == ["run", "ask"]


@pytest.mark.parametrize(("own", "hosts"), [(5, 2), (2, 5)])
def test_the_lower_of_a_tools_limit_and_the_hosts_holds(own, hosts):
    executor, spec = Executor(limits=RunLimits(max_calls_per_tool=hosts)), tool(double, max_calls=own)
    assert sum(executor.run_sync(spec, {"n": 1}, ToolContext(run_id="r")).ok for _ in range(5)) == 2


@pytest.mark.parametrize(
    ("after", "message"),
    [(lambda text: text.replace("kim", "[name]"), "[name] is away"), (lambda row: row["id"], "withheld")],
)
def test_the_executors_after_gets_a_failures_message(after, message):
    @tool
    def fail() -> None:
        raise ToolError("kim is away")

    for spec in (fail, fail.spec.replace(fallback=fail), fail.spec.replace(max_result_chars=99)):
        error = Executor(after=[after]).run_sync(spec).error
        assert error.kind == "tool_error" and message in error.message and "kim" not in error.message


class RunContext(Generic[T]):
    __module__ = "pydantic_ai._run_context"


class InjectedToolArg:
    __module__ = "langchain_core.tools.base"


class InjectedState(InjectedToolArg): ...


@pytest.mark.parametrize(
    "annotation",
    [RunContext[int], RunContext | None, Annotated[str, InjectedToolArg], Annotated[dict, InjectedState()]],
)
def test_a_parameter_that_a_framework_injects_is_refused(annotation):
    def act(who: annotation): ...

    with pytest.raises(ToolDefinitionError, match=r"'who'.*Hidden.*ToolContext"):
        tool(act)


def test_so_is_one_that_is_injected_by_name_or_as_a_field_of_the_schema():
    class Fields(BaseModel):
        who: Annotated[str, InjectedToolArg]

    def by_name(tool_context: Any): ...

    for define in (
        lambda: tool(by_name),
        lambda: tool(lambda who: 0, name="a", schema=Fields),
    ):
        with pytest.raises(ToolDefinitionError, match="Hidden"):
            define()


def test_an_alias_of_the_context_is_injected():
    caller = TypeAliasType("caller", ToolContext | None)

    @tool
    def whose(who: caller) -> str:
        return who.tenant

    assert not whose.spec.schema["properties"] and Executor().run_sync(whose, {}, ToolContext(tenant="a")).text == "a"


def test_a_bound_context_takes_nothing_from_another_callers_block():
    @tool
    def whose(ctx: ToolContext) -> list:
        return [ctx.tenant, ctx.user, dict(ctx.configurable)]

    executor = Executor().bind(tenant="b")
    with use_context(tenant="a", user="ann", configurable={"token": "t"}):
        assert executor.run_sync(whose).value == ["b", None, {}]
    with use_context(configurable={"theme": "dark"}):
        assert executor.run_sync(whose).value == ["b", None, {"theme": "dark"}]


async def test_a_cursor_is_read_on_its_own_thread_while_its_connection_is_open():
    def database():
        with closing(sqlite3.connect(":memory:")) as connection:
            yield connection

    @tool
    def rows(db: Annotated[sqlite3.Connection, Depends(database)]):
        return db.execute("SELECT 1 UNION SELECT 2")

    assert (await Executor().run(rows)).text == "[[1],[2]]"
