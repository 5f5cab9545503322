// What the page says apart from the view on screen.
import { $, button, fill, h } from "./dom.js";
import { settle } from "./settling.js";

/** For screen readers only. */
export const announce = (...words) => fill($("announcer"), words);

/** A failure that came after the reviewer had moved on. It stays until it is dismissed or followed. */
export function reportElsewhere(link, words) {
  const dismiss = () => {
    notice.remove();
    settle();
  };
  link.onclick = dismiss;
  const notice = h(
    "div.notice",
    {},
    h("p", { role: "alert" }, link, ": ", words),
    button("button.small", "Dismiss", dismiss),
  );
  $("notices").append(notice);
}

/** Resolves to whether the reviewer agrees to lose what they typed. */
export function mayDiscard() {
  const dialog = $("discard");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "discard")));
}
