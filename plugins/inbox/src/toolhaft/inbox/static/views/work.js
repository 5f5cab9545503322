// The part of a view where the reviewer acts: one step at a time, with its buttons, progress and failures beside them.
import { fill, h } from "../dom.js";
import { reportElsewhere } from "../notices.js";
import { isStartled, settle } from "../settling.js";
import { sentence } from "../text.js";

export class Work {
  #content = h("div.step");
  #buttons = h("div.buttons");
  #alert = h("p.notice", { role: "alert" });
  #progress = h("p.progress", { role: "status" });
  #bar = h("div.actions", {}, this.#alert, this.#buttons, this.#progress);
  node = h("form.work", { noValidate: true }, this.#content, this.#bar);
  /** The step on show: {content, buttons, submit, cancel, focus}. */
  step = {};
  #sending = null;
  #link;

  /** `link` makes a link that names what is being worked on. */
  constructor(link) {
    this.#link = link;
    this.node.onsubmit = (event) => {
      event.preventDefault();
      if (this.mayAct()) this.step.submit?.();
    };
    this.#buttons.addEventListener(
      "click",
      (event) => {
        if (!event.target.closest("button") || this.mayAct()) return;
        event.preventDefault();
        event.stopPropagation();
      },
      { capture: true },
    );
  }

  get isSending() {
    return this.#sending !== null;
  }

  mayAct() {
    if (this.#sending)
      fill(this.#progress, this.#sending.doing, " This cannot be stopped or changed until the inbox answers.");
    return !this.#sending && !isStartled();
  }

  /** Shows a step, and moves the focus to what its `focus` selects. */
  show(step) {
    this.step = step;
    fill(this.#content, step.content);
    fill(this.#buttons, step.buttons);
    fill(this.#alert);
    if (!this.node.isConnected) return;
    settle();
    if (step.focus) this.node.querySelector(step.focus)?.focus();
  }

  tell(...words) {
    fill(this.#alert, words).scrollIntoView({ block: "nearest" });
    if (this.node.isConnected) settle();
  }

  /** Waits for `answer` with the buttons off, and gives {value} or {error}. */
  async send(doing, answer) {
    this.#setSending({ doing });
    fill(this.#alert);
    const result = await answer.then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    this.#setSending(null);
    return result;
  }

  /** Says that `what` failed, here and, if the reviewer has moved on, wherever they are. */
  fail(what, error) {
    // With no answer, or with the store failing midway, it may have been recorded all the same.
    const isSure = error.kind && error.kind !== "store_unavailable";
    const words = () => [`${what} ${isSure ? "was not" : "may not have been"} recorded. `, sentence(error.message)];
    this.tell(words());
    if (!this.node.isConnected) reportElsewhere(this.#link(), words());
  }

  #setSending(sending) {
    this.#sending = sending;
    fill(this.#progress, sending?.doing);
    for (const button of this.#buttons.children) button.ariaDisabled = sending && "true";
  }
}
