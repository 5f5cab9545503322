"""Whatever way a text takes to the model, it meets `after=` and the policies that rewrite."""

from dataclasses import replace

import pytest

from toolhaft import ApprovalDecision, Blocked, Executor, LimitReached, Policy, ToolError, ToolResult, tool

SECRET = "ann@example.org"


def redact(text):
    return text.replace(SECRET, "[email]")


class Redact(Policy):
    def rewrite(self, call, result):
        if result.error:
            return result.reworded(redact(result.error.message))
        return replace(result, value=redact(result.value))

    def rewrite_progress(self, call, progress):
        return progress._replace(message=redact(progress.message))


@tool(confirm=True)
def send(to: str = "bob") -> str:
    return "sent"


def refuse(call):
    raise LimitReached(f"{SECRET} is frozen")


async def refuse_in_wrap(call, proceed):
    refuse(call)


async def refuse_after_proceeding(call, proceed):
    await proceed()
    refuse(call)


async def fail_in_wrap(call, proceed):
    return ToolResult.failure("limit", f"{SECRET} is frozen")


async def answer_in_wrap(call, proceed):
    return ToolResult(f"{SECRET} is frozen")


@pytest.mark.parametrize("by_after", [True, False])
@pytest.mark.parametrize(
    "method",
    [{name: refuse} for name in ("review", "before_asking", "spend")]
    + [{"wrap": wrap} for wrap in (refuse_in_wrap, refuse_after_proceeding, fail_in_wrap, answer_in_wrap)],
)
async def test_what_a_policy_says_in_place_of_a_result_is_rewritten(run, reviewer, method, by_after):
    speaker, events = Policy(), []
    vars(speaker).update(method, name="frozen")
    options = {"policies": [speaker], "after": [redact]} if by_after else {"policies": [speaker, Redact()]}
    result = await run(Executor(reviewer, listeners=[events.append], **options), send)
    assert "[email] is frozen" in result.text and SECRET not in repr((result, events))
    assert result.ok or (result.error.kind, result.rule) == ("limit", "frozen")


async def test_a_guards_reason_and_a_routers_error_are_rewritten_on_every_way_in():
    @tool(router=True)
    def lost() -> None:
        raise ToolError(f"{SECRET} has no tool")

    executor = Executor(after=[redact])
    for spec in (lost, send.spec.replace(guards=[lambda args: f"{SECRET} is frozen"])):
        verdicts = [await executor.check(spec), await executor.review(spec, {}, None)]
        for result in (await executor.run(spec), *(verdict.result for verdict in verdicts)):
            assert "[email]" in result.text and SECRET not in result.text


async def test_a_refusal_stays_one_and_keeps_its_rule_whatever_a_rewriter_does():
    class Broken(Policy):
        def rewrite(self, call, result):
            raise OSError(SECRET)

    def frozen(args):
        raise Blocked(SECRET)

    result = await Executor(policies=[Broken()], guards=[frozen]).run(send)
    assert (result.error.kind, result.rule) == ("blocked", "frozen")
    assert "was not run" in result.text and SECRET not in result.text


async def test_the_note_about_an_edit_is_rewritten(reviewer):
    reviewer.answer = ApprovalDecision.approve({"to": SECRET})
    result = await Executor(reviewer, policies=[Redact()]).run(send)
    assert "[email]" in result.text and SECRET not in result.text + result.request.result.text
