// The steps of answering a request: approve, edit, deny, remember and settle.
import { showChanges } from "../arguments/changes.js";
import { showValue } from "../arguments/values.js";
import { button, h, section } from "../dom.js";
import { mayDiscard } from "../notices.js";
import { hasOwnVote } from "../session.js";
import { sentence } from "../text.js";
import { showBounds } from "./bounds.js";
import { editDraft, reasonDraft, settlementDraft } from "./drafts.js";
import { showOutcome } from "./outcome.js";
import { doubtsOf } from "./why.js";

export class Steps {
  #view;
  /** What was typed, by step. It outlasts a change to the request, and a visit to another. */
  #drafts = {};

  constructor(view) {
    this.#view = view;
  }

  get hasDraft() {
    return Object.values(this.#drafts).some(({ isTouched }) => isTouched);
  }

  dropDrafts() {
    this.#drafts = {};
  }

  dropSecrets() {
    if (!this.#drafts.edit?.holdsNewSecret()) return;
    delete this.#drafts.edit;
    this.#overview();
  }

  restart() {
    const { status, may_settle: maySettle } = this.#view.request;
    if (status !== "pending") this.#drafts = maySettle && this.#drafts.settle ? { settle: this.#drafts.settle } : {};
    for (const name in this.#drafts) if (!this.#drafts[name].isTouched) delete this.#drafts[name];
    this.#overview();
  }

  async escape() {
    const { work } = this.#view;
    const { step } = work;
    if (!step.cancel || !work.mayAct()) return;
    if (!step.draft?.isTouched || ((await mayDiscard()) && step === work.step)) step.cancel();
  }

  #overview(focus) {
    const { request, work, onNext } = this.#view;
    const { status, changes, may_approve: mayApprove } = request;
    const next = button("button", "Next waiting", onNext, { id: "next" });
    if (status !== "pending") {
      const settle =
        request.may_settle &&
        button(request.needs_person ? "button.primary" : "button", "Settle", () => this.#settle(), { id: "settle" });
      return work.show({ content: [showOutcome(request), this.#arguments()], buttons: [settle, next], focus });
    }
    const hasVoted = hasOwnVote(request);
    const approve = () => this.#view.act("approve");
    const remember = this.#rememberButton(request.remember, undefined, () => this.#overview("#remember"));
    work.show({
      content: [
        changes.length > 0 && section("Changed by a reviewer", showChanges(changes)),
        this.#arguments(),
        !mayApprove && h("p.hint", {}, "You made this request, so someone else has to approve it."),
        this.hasDraft && h("p.hint", {}, "What you typed is kept. Press Edit or Deny to go on with it."),
      ],
      buttons: [
        hasVoted ? next : button("button.primary", "Approve", approve, { id: "approve", disabled: !mayApprove }),
        mayApprove && !hasVoted && remember,
        button("button", "Edit", () => this.#edit(), { id: "edit", disabled: !mayApprove }),
        button("button.danger", "Deny", () => this.#deny(), { id: "deny" }),
      ],
      focus,
    });
  }

  #arguments() {
    const { request } = this.#view;
    const title = request.status !== "pending" && request.changes.length ? "Arguments as asked" : "Arguments";
    return this.#sheet(title, request.arguments, doubtsOf(request));
  }

  #sheet(title, values, notes) {
    const { edit_schema: schema } = this.#view.request;
    return section(title, h("div.sheet", {}, showValue(values, schema, schema, notes)));
  }

  /** Shows a step that is typed into, whose button has the id `name`. Cancelling it drops the draft. */
  #showDraft(name, { content, submit, focus, buttons: [first, ...others] }) {
    const draft = this.#drafts[name];
    const cancel = () => {
      delete this.#drafts[name];
      this.#overview(`#${name}`);
    };
    const buttons = [first, button("button", "Cancel", cancel, { id: "cancel" }), others];
    this.#view.work.show({ content, buttons, submit, cancel, draft, focus });
  }

  #deny() {
    const { input, node } = (this.#drafts.deny ??= reasonDraft());
    this.#showDraft("deny", {
      content: [this.#arguments(), node],
      buttons: [h("button.danger", {}, "Deny this call")],
      submit: () => this.#view.act("deny", { reason: input.value }),
      focus: "#reason",
    });
  }

  #settle() {
    const draft = (this.#drafts.settle ??= settlementDraft());
    const submit = () => {
      const [outcome, note] = [draft.choices.querySelector(":checked")?.value, draft.input.value.trim()];
      if (outcome && note) return this.#view.act("settle", { outcome, note });
      this.#view.work.tell(outcome ? "Say how you know." : "Choose what became of the call.");
      (outcome ? draft.input : draft.choices.querySelector("input")).focus();
    };
    const content = [this.#arguments(), draft.choices, draft.node];
    this.#showDraft("settle", {
      content,
      buttons: [h("button.primary", {}, "Record the outcome")],
      submit,
      focus: "fieldset input",
    });
  }

  #edit(focus = "textarea, select, input, button") {
    const { request, work } = this.#view;
    const draft = (this.#drafts.edit ??= editDraft(request.edit_schema, request.arguments, false));
    const withEdit = (use) => () => {
      const edit = draft.read();
      if (edit !== undefined) use(edit);
    };
    const switchEditor = (edit) => {
      if (draft.holdsNewSecret()) return work.tell("JSON would show the secret that you typed. Go on in the form.");
      this.#drafts.edit = Object.assign(editDraft(request.edit_schema, edit, !draft.asJson), {
        isTouched: draft.isTouched,
      });
      this.#edit();
    };
    this.#showDraft("edit", {
      content: section("Edit the arguments", h("div.sheet", {}, draft.node)),
      buttons: [
        h("button.primary", { id: "review" }, "Review changes"),
        button("button.quiet", draft.asJson ? "Use the form" : "Edit as JSON", withEdit(switchEditor)),
      ],
      submit: withEdit((edit) => this.#check(edit, draft)),
      focus,
    });
  }

  async #check(edit, draft) {
    const { work } = this.#view;
    const { value: checked, error } = await this.#view.check(edit);
    if (error?.problems) draft.showProblems(error.problems);
    else if (error) work.tell(sentence(error.message));
    else if (!checked.changes.length) work.tell("Nothing has changed. To approve the call as it is, cancel the edit.");
    else this.#review(edit, checked);
  }

  #review(edit, checked) {
    const cancel = () => this.#edit("#review");
    this.#view.work.show({
      content: [
        section("Your changes", showChanges(checked.changes)),
        this.#sheet("It will run with", checked.arguments),
      ],
      buttons: [
        h("button.primary", {}, "Approve with changes"),
        this.#rememberButton(checked.remember, edit, () => this.#review(edit, checked)),
        button("button", "Back to the form", cancel, { id: "cancel" }),
      ],
      submit: () => this.#view.act("approve", { arguments: edit }),
      cancel,
      focus: "h3",
    });
  }

  #rememberButton(bounds, edit, cancel) {
    const show = () =>
      this.#view.work.show({
        content: section("Approve this call, and let calls like it run unasked", showBounds(bounds)),
        buttons: [
          h("button.primary", {}, "Approve and remember"),
          button("button", "Cancel", cancel, { id: "cancel" }),
        ],
        submit: () => this.#view.act("approve", { arguments: edit, remember: true }),
        cancel,
        focus: "h3",
      });
    return bounds && button("button", "Approve and remember…", show, { id: "remember" });
  }
}
