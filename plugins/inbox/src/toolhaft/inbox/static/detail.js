// One request, and the steps of deciding it.
import { call } from "./api.js";
import { $, button, fill, h, sentence, visible } from "./dom.js";
import { argumentsForm } from "./form.js";
import { badge } from "./status.js";
import { time } from "./time.js";
import { showChanges, showValue } from "./values.js";

const UNFINISHED = {
  approved: "It has not run yet. It will when its agent carries on.",
  running: "It has started and recorded no result. It is under way, or its process died; it will not be run again unasked.",
  expired: "The approval was not used in time, so the call did not run.",
};
const REFERENCES = { id: "Request", run_id: "Run", thread_id: "Thread", call_id: "Call" };

export class Detail {
  request = null;
  #id = "";
  #busy = false;
  #reads = 0;
  #work = h("div.work");
  #alert = h("p.notice", { role: "alert" });

  constructor({ onDecided, onNext }) {
    Object.assign(this, { onDecided, onNext });
  }

  async open(id) {
    [this.#id, this.request] = [id, null];
    fill(this.#alert);
    fill($("detail"), !id && h("p.empty", {}, "Choose a request to see it here."));
    try {
      await this.refresh();
      if (!document.activeElement.matches("#search")) $("title")?.focus();
    } catch (error) {
      if (id === this.#id) fill($("detail"), backLink(), h("p.empty", { role: "alert" }, sentence(error.message)));
    }
  }

  /** Draws again only if the status or the arguments have moved, so that a half-written edit or reason stays. */
  async refresh() {
    if (!this.#id || this.#busy) return;
    const read = ++this.#reads;
    const request = await call(this.#path());
    if (read !== this.#reads || request.id !== this.#id) return;
    if (request.status === this.request?.status && request.seen === this.request.seen) return;
    if (this.request?.status === "pending") fill(this.#alert, overtaken(request));
    this.#draw(request);
  }

  #path = (action = "") => `requests/${encodeURIComponent(this.#id)}${action}`;

  #draw(request) {
    const hadFocus = $("detail").contains(document.activeElement);
    this.request = request;
    const fact = (name, value) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value));
    const text = (value) => value && visible(value);
    fill($("detail"), h("article", {},
      backLink(),
      h("div.title", {}, h("h2", { id: "title", tabIndex: -1 }, visible(request.tool)), badge(request)),
      h("p.description.text", {}, visible(request.description.trim())),
      request.summary && h("p.summary.text", {}, visible(request.summary)),
      h("dl.facts", {},
        fact("Asked by", text(request.user) || "Not recorded"),
        fact("Tenant", text(request.tenant)),
        fact("Asked", time(request.created_at)),
        ["pending", "approved"].includes(request.status) && fact("Expires", time(request.expires_at))),
      this.#alert,
      this.#work,
      h("details", {}, h("summary", {}, "References"),
        h("dl.facts", {}, Object.entries(REFERENCES).map(([key, name]) => fact(name, text(request[key])))))));
    this.#overview();
    if (hadFocus) ($("next") ?? $("title")).focus();
  }

  #arguments() {
    const { arguments: values, schema, changes } = this.request;
    return section(changes.length ? "Arguments as asked" : "Arguments", h("div.sheet", {}, showValue(values, schema, schema)));
  }

  #overview(focus) {
    const { status, standing, may_approve: mayApprove } = this.request;
    if (status !== "pending") {
      const next = button("button", "Next waiting", this.onNext, { id: "next" });
      return fill(this.#work, outcome(this.request), this.#arguments(), actions(next));
    }
    fill(this.#work, this.#arguments(),
      standing.map((line) => h("p.hint.text", {}, visible(line))),
      !mayApprove && h("p.hint", {}, "You made this request, so someone else has to approve it."),
      actions(
        button("button.primary", "Approve", () => this.#approve(), { id: "approve", disabled: !mayApprove }),
        button("button", "Edit", () => this.#edit(this.request.arguments), { id: "edit", disabled: !mayApprove }),
        button("button.danger", "Deny", () => this.#deny(), { id: "deny" })));
    if (focus) $(focus).focus();
  }

  #step(submit, ...children) {
    const onsubmit = (event) => {
      event.preventDefault();
      submit();
    };
    const form = h("form", { onsubmit }, children);
    fill(this.#alert);
    fill(this.#work, form);
    return form;
  }

  #deny() {
    const reason = h("textarea", { id: "reason", rows: 3, maxLength: 2000 });
    this.#step(() => this.#decide("/deny", { reason: reason.value }),
      this.#arguments(),
      h("div.field", {}, h("label", { htmlFor: "reason" }, "Reason"),
        h("p.hint", {}, "The agent reads this, and may pass it on to the person who asked."), reason),
      actions(h("button.danger", {}, "Deny this call"), cancel("Cancel", () => this.#overview("deny"))));
    reason.focus();
  }

  #edit(values, asJson = false) {
    const fields = argumentsForm(this.request.schema, values, asJson);
    const withEdit = (use) => () => {
      const edit = fields.read();
      if (edit !== undefined) use(edit);
    };
    const check = (edit) => this.#send("/check", { arguments: edit }, (checked) => this.#review(checked, form), fields);
    const form = this.#step(withEdit(check),
      section("Edit the arguments", h("div.sheet", {}, fields.node)),
      actions(
        h("button.primary", { id: "review" }, "Review changes"),
        cancel("Cancel", () => this.#overview("edit")),
        button("button.quiet", asJson ? "Use the form" : "Edit as JSON", withEdit((edit) => this.#edit(edit, !asJson)))));
    form.querySelector("textarea, select, input, button").focus();
  }

  #review({ arguments: edit, changes }, editor) {
    if (!changes.length) return this.#tell("Nothing has changed. To approve the call as it is, cancel the edit.");
    const back = () => {
      fill(this.#work, editor);
      $("review").focus();
    };
    this.#step(() => this.#approve(edit),
      section("Your changes", showChanges(changes)),
      section("It will run with", h("div.sheet", {}, showValue(edit, this.request.schema, this.request.schema))),
      actions(h("button.primary", {}, "Approve with changes"), cancel("Back to the form", back)),
    ).querySelector("h3").focus();
  }

  #approve = (edit) => this.#decide("/approve", { arguments: edit, seen: this.request.seen });

  #decide(action, body) {
    return this.#send(action, body, (request) => {
      this.#draw(request);
      ($("next") ?? $("title")).focus();
      this.onDecided(request);
    });
  }

  async #send(action, body, onAnswer, fields) {
    if (this.#busy) return;
    const id = this.#id;
    this.#busy = true;
    this.#reads++;
    fill(this.#alert);
    try {
      const answer = await call(this.#path(action), { body });
      if (id === this.#id) onAnswer(answer);
    } catch (error) {
      if (error.problems && fields) fields.showProblems(error.problems);
      else this.#tell(error.message);
    } finally {
      this.#busy = false;
    }
    // Someone else may have answered meanwhile. If this read fails too, the next poll makes up for it.
    await this.refresh().catch(() => {});
  }

  #tell(message) {
    fill(this.#alert, sentence(message)).scrollIntoView({ block: "nearest" });
  }
}

const backLink = () => h("a.back", { href: "#" }, "‹ All requests");
const section = (title, ...children) => h("section", {}, h("h3", { tabIndex: -1 }, title), children);
const cancel = (label, onclick) => button("button", label, onclick, { id: "cancel" });

function actions(...buttons) {
  const bar = h("div.actions", {}, buttons);
  // The second half of a double click must not press the button that the first half brought up.
  bar.addEventListener("click", (event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
  return bar;
}

function overtaken({ decision, status }) {
  if (status === "pending") return "The arguments changed while you had this open. Read them again.";
  if (!decision) return "This request expired while you had it open.";
  const verb = decision.approved ? "approved" : "denied";
  return [visible(decision.reviewer ?? "Someone"), ` ${verb} this while you had it open. Only that answer counts.`];
}

function outcome({ decision, decided_at: decidedAt, changes, result, status }) {
  if (!decision) return section("Decision", h("p", {}, "Nobody answered in time, so the call did not run."));
  const verb = !decision.approved ? "Denied" : changes.length ? "Approved with changes" : "Approved";
  return [
    section("Decision",
      h("p", {}, verb, decision.reviewer && [" by ", h("strong", {}, visible(decision.reviewer))], " ", time(decidedAt), "."),
      decision.reason && h("p.summary.text", {}, visible(decision.reason)),
      changes.length > 0 && showChanges(changes)),
    decision.approved && section("Outcome",
      result ? h("p.sheet.text.result", {}, visible(result.text)) : h("p", {}, UNFINISHED[status])),
  ];
}
