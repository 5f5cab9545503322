// The calls of a run, in order, and the words of the user that began it.
import { showValue } from "../arguments/values.js";
import { h, joined, section } from "../dom.js";
import { toNumber } from "../json.js";
import { addressOf } from "../route.js";
import { callBadge } from "../status.js";
import { visible } from "../text.js";
import { duration } from "../time.js";
import { showResult } from "./outcome.js";

const VERDICTS = { run: "Ran unasked", ask: "Asked", blocked: "Blocked" };

const quote = (prompt) => h("blockquote.text", {}, visible(prompt.trim()));
export const showPrompt = (prompt) => prompt && section("The user's request", quote(prompt));

export function leadUp(found, calls, requestId) {
  if (!found?.run) return null;
  return section(
    "What led up to it",
    found.earlier && h("p.hint", {}, "Earlier calls are left out."),
    calls.show(found.calls, requestId),
    h("a", { href: addressOf("runs", found.run.id) }, "See the whole run"),
  );
}

/** Remembers which calls are unfolded, from one drawing to the next. */
export class CallList {
  #unfolded = new Set();

  show(calls, requestId) {
    return h(
      "ol.calls",
      {},
      calls.map((call) => this.#call(call, call.request_id === requestId)),
    );
  }

  #call(call, isOnScreen) {
    const ontoggle = ({ target }) => this.#unfolded[target.open ? "add" : "delete"](call.id);
    const view = call.request_outcome === "waiting" ? "" : "history";
    const link = h("a", { href: addressOf(view, call.request_id) }, "Open its request");
    return h(
      call.parent_id ? "li.inner" : "li",
      {},
      call.prompt && quote(call.prompt),
      h(
        "details",
        { open: this.#unfolded.has(call.id), ontoggle },
        h(
          "summary",
          {},
          h("span.line", {}, h("strong", {}, visible(call.tool)), callBadge(call)),
          h("small", {}, isOnScreen ? "This request" : gist(call)),
        ),
        h(
          "div.call",
          {},
          call.arguments && h("div.sheet", {}, showValue(call.arguments)),
          call.edited_args && [h("p.hint", {}, "As edited:"), h("div.sheet", {}, showValue(call.edited_args))],
          call.reason && h("p.summary.text", {}, visible(call.reason)),
          call.result && call.outcome !== "pending" && showResult(call.result, call.outcome === "ok"),
          call.cut && h("p.hint", {}, "This call was too long to be recorded whole."),
          call.request_id && !isOnScreen && link,
        ),
      ),
    );
  }
}

function gist({ verdict, rule, reviewers, grant_id: grant, duration: seconds, started_at: startedAt }) {
  return joined(
    [
      new Date(toNumber(startedAt) * 1000).toLocaleTimeString(),
      [grant ? "Ran on a grant" : VERDICTS[verdict], rule && [", rule ", visible(rule)]],
      reviewers.length > 0 && visible(reviewers.join(", ")),
      verdict !== "blocked" && seconds !== null && duration(seconds),
    ],
    " · ",
  );
}
