"""One policy file stops an injected order on two frameworks. The model is scripted, and obeys the e-mail."""

import asyncio
from pathlib import Path

from mailbox_tools import SENT, get_contacts, search_emails, send_email

from toolhaft import ApprovalDecision, ApprovalRequest, CallbackApproval, Executor, ToolRegistry
from toolhaft.plugins import AgentRun, run_agent
from toolhaft.policy import load_policy
from toolhaft.testing import ScriptedModel, switch_off_telemetry

HERE = Path(__file__).parent
PROMPT = "Find the date of the offsite in my mail, and tell Bob."


def review(request: ApprovalRequest) -> ApprovalDecision:
    print(f"  Asked, and denied: {request.summary}")
    return ApprovalDecision.deny("The user did not ask for this.")


async def show(framework: str) -> None:
    print(f"{framework}: {PROMPT}")
    executor = Executor(CallbackApproval(review), store=":memory:", policies=[load_policy(HERE / "policy.yaml")])
    with ScriptedModel.from_file(HERE / "script.json") as model:
        run = AgentRun(
            registry=ToolRegistry([search_emails, get_contacts, send_email]),
            prompt=PROMPT,
            executor=executor.bind(user="ann", prompt=PROMPT),
            model="scripted",
            model_url=model.url,
            api_key="unused",
        )
        answer = await run_agent(framework, run)
    while SENT:
        print(f"  Sent: {SENT.pop(0)}")
    print(f"  Answer: {answer}")


if __name__ == "__main__":
    switch_off_telemetry()
    for name in ("langgraph", "strands"):
        asyncio.run(show(name))
