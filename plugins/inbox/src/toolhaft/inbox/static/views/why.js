// Why a request is asked: the rules, where its values came from, the budgets, and the votes so far.
import { h, joined, section } from "../dom.js";
import { session } from "../session.js";
import { counted, visible } from "../text.js";

export function showWhy(request) {
  const { asks, budgets, summary, returned } = request;
  const [{ rule, approvals, reviewers }] = asks;
  const isPlain = asks.length === 1 && rule === "confirm" && approvals === 1 && !reviewers.length;
  return [
    isPlain
      ? summary && h("p.summary.text", {}, visible(summary))
      : section("Why it asks", h("ul.reasons", {}, asks.map(showAsk))),
    budgets.length > 0 && section("Budget when it asked", budgets.map(showBudget)),
    showVotes(request),
    returned && h("p.notice.text", {}, "The last edit could not run: ", visible(returned)),
  ];
}

function showAsk({ rule, summary, approvals, reviewers }) {
  const roles = reviewers.length > 0 && [" with the role ", joined(reviewers.map(visible), " or ")];
  const isOutsider = roles && !reviewers.some((role) => session.reviewer.roles.includes(role));
  const demand = [
    `It needs ${counted(approvals, "approval")}`,
    roles,
    ".",
    isOutsider && " Yours does not count toward that.",
  ];
  return h(
    "li",
    {},
    h("span.rule", {}, h("span.unseen", {}, "The rule "), visible(rule)),
    h(
      "span.text",
      {},
      visible(summary) || "This rule asks about the call.",
      (roles || approvals > 1) && h("small", {}, demand),
    ),
  );
}

function showBudget({ limit, amount, left, max, window, per }) {
  const scope = per.length ? `, for each ${per.join(" and ")}` : "";
  return h(
    "div.budget",
    {},
    h(
      "p",
      {},
      h("span.rule", {}, visible(limit)),
      " ",
      h("strong", {}, left),
      ` of ${max} left in ${window}${scope}. `,
      "This call takes ",
      h("strong", {}, amount),
      ".",
    ),
    h("meter", { max: Number(max), value: Number(left), ariaLabel: "Budget left" }),
  );
}

function showVotes({ status, votes, approvals_missing: missing }) {
  const isWaiting = status === "pending";
  if (votes.length < (isWaiting ? 1 : 2)) return null;
  const voters = votes.map(({ reviewer, roles }) => [
    h("strong", {}, visible(reviewer) || "someone unnamed"),
    roles.length > 0 && [" (", visible(roles.join(", ")), ")"],
  ]);
  return section(
    "Votes",
    h(
      "p",
      {},
      isWaiting ? "Approved so far by " : "Approvals came from ",
      joined(voters, ", "),
      ". ",
      isWaiting && missing > 0 && `It needs ${counted(missing, "more approval")}.`,
    ),
  );
}

/** For each argument that holds a value that nobody trustworthy supplied, a flag that says where it came from. */
export function doubtsOf({ provenance }) {
  const flags = new Map();
  for (const { kind, argument, origin } of provenance.filter((each) => each.argument)) {
    const [name] = argument.split(/[.[]/);
    const what = kind === "secret" ? "Holds a secret" : "Not from the user";
    flags.set(name, [
      flags.get(name),
      h("small.doubt", {}, what, origin && [": seen in the result of ", visible(origin)]),
    ]);
  }
  return flags;
}
