"""What the tests of governed tools share."""

import json

from toolhaft import ApprovalDecision, Ask, Blocked, CallbackApproval, Executor, Policy, StoreApproval, open_store

TARGET = "openai_agents"


class AskAlways(Policy):
    def review(self, call):
        return Ask()


class Forbid(Policy):
    def review(self, call):
        raise Blocked("Not today.")


class Redact(Policy):
    def rewrite(self, call, result):
        if result.error:
            return result.reworded(result.error.message.replace("sk-4242", "[key]"))
        result.value = json.loads(json.dumps(result.value).replace("sk-4242", "[key]"))
        return result


def asking(decision=None, **settings):
    port = CallbackApproval(lambda _: decision) if decision else StoreApproval()
    return Executor(port, policies=[AskAlways()], **settings)


def approve(edit=None):
    [request] = open_store().pending()
    open_store().decide(request.id, ApprovalDecision.approve(edit))
    return request
