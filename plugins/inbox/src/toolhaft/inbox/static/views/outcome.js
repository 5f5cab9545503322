// What was decided about a request, and what became of the call.
import { showChanges } from "../arguments/changes.js";
import { h, section } from "../dom.js";
import { visible } from "../text.js";
import { time } from "../time.js";

const UNFINISHED = {
  approved: "It has not run yet. It will when its agent carries on.",
  running: "It has started, and has recorded no result yet.",
  unknown:
    "It started and recorded no result, so nobody knows whether it took effect. It will not run again unasked. " +
    "Look in the system that it acts on, then settle it here.",
  expired: "The approval was not used in time, so the call did not run.",
};
const SETTLED = { succeeded: "succeeded", failed: "failed", not_run: "not run" };

const by = (reviewer, at) => [reviewer && [" by ", h("strong", {}, visible(reviewer))], " ", time(at), "."];
const quote = (text) => text && h("p.summary.text", {}, visible(text));

export function showOutcome({ decision, decided_at: decidedAt, changes, result, outcome, settlements }) {
  if (!decision) return section("Decision", h("p", {}, "Nobody answered in time, so the call did not run."));
  const verb = !decision.approved ? "Denied" : changes.length ? "Approved with changes" : "Approved";
  return [
    section(
      "Decision",
      h("p", {}, verb, decision.remember && " and remembered", by(decision.reviewer, decidedAt)),
      quote(decision.reason),
      changes.length > 0 && showChanges(changes),
    ),
    decision.approved &&
      section(
        "Outcome",
        settlements.map((each) => [
          h("p", {}, `Settled as ${SETTLED[each.outcome]}`, by(each.reviewer, each.at)),
          quote(each.note),
        ]),
        result
          ? showResult(result.text, result.ok)
          : h(outcome === "unknown" ? "p.notice" : "p", {}, UNFINISHED[outcome]),
      ),
  ];
}

export function showResult(text, isOk) {
  return h(isOk ? "p.sheet.text.result" : "p.sheet.text.result.failure", {}, visible(isOk ? text : messageOf(text)));
}

/** The model gets a failure as JSON. A person needs only its message. */
function messageOf(text) {
  try {
    const { message } = JSON.parse(text).error;
    return typeof message === "string" ? message : text;
  } catch {
    return text;
  }
}
