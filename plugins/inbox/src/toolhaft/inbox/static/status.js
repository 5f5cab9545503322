// The words and colours for how a request or a call stands.
import { badge } from "./dom.js";

const OUTCOMES = {
  waiting: ["Waiting", "waiting"],
  approved: ["Approved", "good"],
  running: ["No result yet", "waiting"],
  unknown: ["Needs a person", "bad"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  denied: ["Denied", "bad"],
  expired: ["Expired", "plain"],
};

export const outcomeBadge = (outcome) => badge(...OUTCOMES[outcome]);

export function callBadge({ verdict, outcome, request_outcome: asked }) {
  if (outcome === "ok") return outcomeBadge("succeeded");
  if (verdict === "blocked") return badge("Blocked", "bad");
  if (asked) return outcomeBadge(asked);
  if (outcome === "pending") return badge("Asked", "waiting");
  return outcome === "interrupted"
    ? badge("Interrupted", "plain")
    : outcomeBadge(outcome === "denied" ? "denied" : "failed");
}
