// What a reviewer types about a request. Each draft has a `node`, and says whether it `isTouched`.
import { argumentsForm } from "../arguments/form.js";
import { h } from "../dom.js";

const SETTLEMENTS = {
  succeeded: "It ran, and succeeded",
  failed: "It ran, and failed",
  not_run: "It did not run, and may run once more",
};

function noteDraft(id, label, hint, more) {
  const input = h("textarea.note", { id, rows: 3, maxLength: 2000, ...more });
  return {
    input,
    node: h("div.field", {}, h("label", { htmlFor: id }, label), h("p.hint", {}, hint), input),
    get isTouched() {
      return input.value.trim() !== "";
    },
  };
}

export function reasonDraft() {
  return noteDraft("reason", "Reason", "The agent reads this, and may pass it on to the person who asked.");
}

export function settlementDraft() {
  const draft = noteDraft("note", "How you know", "This is recorded with your name.", { required: true });
  const choice = ([value, words]) =>
    h("label.choice", {}, h("input", { type: "radio", name: "outcome", value }), words);
  draft.choices = h(
    "fieldset",
    {},
    h("legend", {}, "What became of the call?"),
    h("p.hint", {}, "A slow call looks the same as one that died, so make sure that it is no longer under way."),
    Object.entries(SETTLEMENTS).map(choice),
  );
  return draft;
}

export function editDraft(schema, values, asJson) {
  const draft = Object.assign(argumentsForm(schema, values, asJson), { asJson, isTouched: false });
  draft.node.oninput = () => (draft.isTouched = true);
  return draft;
}
