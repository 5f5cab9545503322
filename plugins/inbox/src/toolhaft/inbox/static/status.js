import { h } from "./dom.js";

const BADGES = {
  pending: ["Waiting", "waiting"],
  approved: ["Approved", "good"],
  running: ["No result yet", "waiting"],
  done: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  denied: ["Denied", "bad"],
  expired: ["Expired", "plain"],
};

export function badge(request) {
  const [words, tone] = BADGES[request.result?.ok === false ? "failed" : request.status];
  return h(`span.badge.${tone}`, {}, words);
}
