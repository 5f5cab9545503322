// What each tab lists: where its items come from, what their rows say, and the view that opens one.
import { call, query } from "../api.js";
import { badge, h, joined } from "../dom.js";
import { own } from "../json.js";
import { outcomeBadge } from "../status.js";
import { counted, visible } from "../text.js";
import { time } from "../time.js";
import { GrantView } from "../views/grant.js";
import { RequestView } from "../views/request.js";
import { RunView } from "../views/run.js";

const APPROVED = ["approved", "running", "unknown", "succeeded", "failed"];
const OUTCOMES = {
  "": ["All outcomes", [...APPROVED, "denied", "expired"]],
  approved: ["Approved", APPROVED],
  succeeded: ["Succeeded", "succeeded"],
  failed: ["Failed", "failed"],
  denied: ["Denied", "denied"],
  expired: ["Expired", "expired"],
  running: ["No result", ["running", "unknown"]],
  unknown: ["Needs a person", "unknown"],
};
const VERDICTS = {
  "": ["All outcomes", ""],
  run: ["Ran", "run"],
  ask: ["Asked", "ask"],
  blocked: ["Blocked", "blocked"],
};

const chosen = (choices, name) => (own(choices, name) ?? choices[""])[1];
const owner = ({ user, tenant }) => joined([visible(user), visible(tenant)], " · ");
const code = (...lines) => h("pre", {}, lines.join("\n"));

function requests(outcomeOf, [newest, oldest]) {
  const matching = ({ search, tool, tenant, outcome }) => ({ search, tool, tenant, outcome: outcomeOf(outcome) });
  return {
    noun: "request",
    View: RequestView,
    counted: matching,
    async load(filters, page) {
      const order = filters.order === "oldest" ? oldest : newest;
      const found = await call(`requests?${query({ ...matching(filters), order, brief: 1, ...page })}`);
      return { ...found, items: found.requests };
    },
    row(request) {
      const { tool, preview, decision, outcome, votes, approvals_missing: missing } = request;
      const isWaiting = outcome === "waiting";
      const tally = votes.length > 0 && badge(`${votes.length} of ${votes.length + missing}`, "waiting");
      return {
        title: visible(tool),
        corner: isWaiting ? tally || h("small", {}, time(request.created_at)) : outcomeBadge(outcome),
        preview: visible(preview),
        who: owner(request),
        when: isWaiting
          ? ["expires ", time(request.expires_at)]
          : [decision?.edited && "edited · ", joined([visible(decision?.reviewer), time(request.closed_at)], ", ")],
      };
    },
  };
}

export const TABS = {
  waiting: {
    ...requests(() => "waiting", ["newest", "oldest"]),
    empty: () => [
      h("strong", {}, "Nothing is waiting."),
      h("p", {}, "New requests appear here as they come. To connect an agent, mark a tool and let it ask the store:"),
      code("@tool(confirm=True)", "def refund(order_id: str): ...", "", "Executor(approval=StoreApproval())"),
      h(
        "p",
        {},
        "Give the agent and the inbox the same ",
        h("code", {}, "TOOLHAFT_STORE"),
        ", or leave it unset for both.",
      ),
    ],
  },

  history: {
    ...requests((outcome) => chosen(OUTCOMES, outcome), ["last_decided", "first_decided"]),
    outcomes: OUTCOMES,
    empty: () => "Nothing has been decided yet.",
  },

  runs: {
    noun: "run",
    View: RunView,
    outcomes: VERDICTS,
    async load({ search, tool, tenant, outcome, order }, page) {
      const asked = { search, tool, tenant, verdict: chosen(VERDICTS, outcome), order: order === "oldest" && order };
      const found = await call(`runs?${query({ ...asked, ...page })}`);
      return { ...found, items: found.runs };
    },
    row: (run) => ({
      title: visible(run.prompt || run.thread_id || run.run_id || "Run"),
      corner: run.verdicts.blocked > 0 && badge(`${run.verdicts.blocked} blocked`, "bad"),
      preview: [counted(run.calls, "call"), ": ", visible(run.tools.join(", "))],
      who: owner(run),
      when: time(run.started_at),
    }),
    empty: () => [
      h("strong", {}, "No runs are recorded."),
      h("p", {}, "To record each call of an agent, give its executor this listener:"),
      code("Executor(listeners=[RunHistory(store)])"),
    ],
  },

  grants: {
    noun: "grant",
    View: GrantView,
    isUnfiltered: true,
    async load() {
      const found = await call("grants");
      return { ...found, items: found.grants.toReversed(), next: null };
    },
    row: (grant) => ({
      title: visible(grant.tool),
      corner: h("small", {}, counted(grant.uses, "use")),
      preview: ["Given by ", visible(grant.reviewer)],
      who: owner(grant),
      when: ["ends ", time(grant.expires_at)],
    }),
    empty: () => [
      h("strong", {}, "No grants are in force."),
      h("p", {}, "“Approve and remember” gives one, which lets calls like the approved one run unasked for a while."),
    ],
  },
};

export const tabOf = ({ view }) => own(TABS, view) ?? TABS.waiting;
