// One request. Whatever is sent names this request, and the version of it that was last drawn.
import { call } from "../api.js";
import { facts, fill, h } from "../dom.js";
import { announce } from "../notices.js";
import { addressOf } from "../route.js";
import { hasOwnVote, session } from "../session.js";
import { startle } from "../settling.js";
import { outcomeBadge } from "../status.js";
import { visible } from "../text.js";
import { time } from "../time.js";
import { CallList, leadUp, showPrompt } from "./calls.js";
import { Steps } from "./steps.js";
import { heading, View } from "./view.js";
import { showWhy } from "./why.js";
import { Work } from "./work.js";

const ACTIONS = {
  approve: { doing: "Approving…", what: "Your approval", done: "Approved " },
  deny: { doing: "Denying…", what: "Your denial", done: "Denied " },
  settle: { doing: "Recording the outcome…", what: "The outcome", done: "Settled " },
};

export class RequestView extends View {
  request = null;
  work = new Work(() => this.#link());
  #steps = new Steps(this);
  #calls = new CallList();
  #about = h("div.about");
  #aside = h("div.aside");
  #frame = h("div.columns", {}, h("div.decision", {}, this.#about, this.work.node), this.#aside);
  #run = null;
  #drawn = {};
  #isBehind = false;
  /** The last action that was sent with no sure answer. */
  #unanswered = null;
  #path;
  #onChanged;

  constructor(id, { onChanged, onNext }) {
    super();
    [this.#path, this.#onChanged, this.onNext] = [`requests/${encodeURIComponent(id)}`, onChanged, onNext];
  }

  get isUnfinished() {
    return super.isUnfinished || this.#isBehind || ["approved", "running"].includes(this.request?.status);
  }

  get isUnsaved() {
    return this.work.isSending || this.#steps.hasDraft;
  }

  escape() {
    this.#steps.escape();
  }

  dropSecrets() {
    this.#steps.dropSecrets();
  }

  /** A request can be decided without its run. */
  read() {
    return Promise.all([call(this.#path), call(`${this.#path}/run`).catch(() => this.#run)]);
  }

  draw([request, run]) {
    this.#isBehind = this.work.isSending;
    if (this.#isBehind) return;
    const before = this.request;
    const hadFocus = this.node.contains(document.activeElement);
    this.#run = run;
    const hasMoved = this.#show(request);
    if (!before || !hasMoved) return;
    if (hadFocus && !this.node.contains(document.activeElement)) this.#focusStart({ preventScroll: true });
    if (before.outcome !== request.outcome) this.#onChanged();
    if (before.status !== "pending") return;
    if (this.node.isConnected && request.status === "pending") startle();
    const news = this.#overtaken(before);
    if (news) this.work.tell(news);
  }

  check(edit) {
    return this.work.send("Checking…", call(`${this.#path}/check`, { body: { arguments: edit } }));
  }

  async act(action, values) {
    const { doing, what, done } = ACTIONS[action];
    const body = { ...values, seen: this.request.seen };
    const { value: request, error } = await this.work.send(doing, call(`${this.#path}/${action}`, { body }));
    this.dropReads();
    if (error) {
      if (!error.kind || error.kind === "store_unavailable") this.#unanswered = action;
      this.work.fail(what, error);
      return this.refresh().catch(() => {}); // the next heartbeat tries again
    }
    this.#steps.dropDrafts();
    this.#drawn = {};
    this.#show(request);
    this.#focusStart();
    announce(request.status === "pending" ? "More approvals are needed for " : done, visible(request.tool));
    this.#onChanged();
  }

  /** Draws only the parts that differ, so that a draft stays. Gives whether a button may have moved. */
  #show(request) {
    this.request = request;
    if (!this.#frame.parentElement) fill(this.node, this.#frame);
    const isNewAbout = this.#differs("about", [request, this.#run?.run?.prompt]);
    if (isNewAbout) fill(this.#about, about(request, this.#run));
    if (this.#differs("version", [request.seen, request.outcome, request.may_approve, hasOwnVote(request)]))
      this.#steps.restart();
    if (this.#differs("run", this.#run))
      fill(this.#aside, leadUp(this.#run, this.#calls, request.id), references(request));
    return isNewAbout;
  }

  #differs(part, state) {
    const before = this.#drawn[part];
    this.#drawn[part] = JSON.stringify(state);
    return before !== this.#drawn[part];
  }

  #focusStart(options) {
    (this.node.querySelector("#next") ?? this.node.querySelector("h2")).focus(options);
  }

  /** What to say of a change to a waiting request that did not come as the reply to an action here. */
  #overtaken(before) {
    const { decision, status, seen, has_voted: hasVoted } = this.request;
    if (status === "pending") {
      if (seen === before.seen || (hasVoted && !before.has_voted)) return null;
      const isEdited = JSON.stringify(before.changes) !== JSON.stringify(this.request.changes);
      return isEdited
        ? "The arguments changed while you had this open. Read them again."
        : "This request changed while you had it open. Read it again.";
    }
    if (!decision) return "This request expired while you had it open.";
    const action = decision.approved ? "approve" : "deny";
    if (action === this.#unanswered && decision.reviewer === session.reviewer.name) return null;
    const verb = decision.approved ? "approved" : "denied";
    return [visible(decision.reviewer) || "Someone", ` ${verb} this while you had it open. Only that answer counts.`];
  }

  #link() {
    const { id, tool, rule, summary, user } = this.request;
    // A policy's summary is the same for every call that it asks about.
    const name = (rule === "confirm" && summary) || tool;
    return h("a", { href: addressOf("", id) }, visible(name), user && [" for ", visible(user)]);
  }
}

function about(request, run) {
  return [
    heading(visible(request.tool), outcomeBadge(request.outcome)),
    h("p.description.text", {}, visible(request.description.trim())),
    facts({
      "Asked by": visible(request.user) || "Not recorded",
      Tenant: visible(request.tenant),
      Asked: time(request.created_at),
      Expires: ["pending", "approved"].includes(request.status) && time(request.expires_at),
    }),
    showPrompt(run?.calls.at(-1)?.prompt ?? run?.run?.prompt),
    showWhy(request),
  ];
}

function references({ id, run_id: run, thread_id: thread, call_id: callId }) {
  const values = facts({ Request: visible(id), Run: visible(run), Thread: visible(thread), Call: visible(callId) });
  return h("details", {}, h("summary", {}, "References"), values);
}
