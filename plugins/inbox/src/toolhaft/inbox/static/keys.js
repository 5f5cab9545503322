// The keyboard. No single key decides anything: "a" only moves to the button.
import { $ } from "./dom.js";
import { shownView } from "./pane.js";
import { isStartled } from "./settling.js";

export function listenToKeys(move) {
  const inView = (act) => () => isStartled() || act();
  const keys = {
    j: () => move(1),
    k: () => move(-1),
    a: inView(() => $("approve")?.focus()),
    e: inView(() => $("edit")?.click()),
    d: inView(() => $("deny")?.click()),
    w: () => $("waiting").click(),
    h: () => $("history").click(),
    r: () => $("runs").click(),
    g: () => $("grants").click(),
    "/": () => $("search").focus(),
    "?": () => $("keys").showModal(),
  };

  function actionOf({ key, target, repeat, ctrlKey, metaKey, altKey }) {
    if (key === "Enter" && repeat && (ctrlKey || metaKey || !target.matches("textarea"))) return () => {};
    if (key === "Enter" && (ctrlKey || metaKey)) return () => target.closest("form")?.requestSubmit();
    if (key === "Escape") return () => (target.closest(".filters") ? target.blur() : shownView()?.escape?.());
    if (ctrlKey || metaKey || altKey || target.matches("input, select, textarea")) return null;
    return Object.hasOwn(keys, key) && keys[key];
  }

  addEventListener("keydown", (event) => {
    const act = !$("inbox").hidden && !document.querySelector("dialog[open]") && !event.isComposing && actionOf(event);
    if (!act) return;
    event.preventDefault();
    act();
  });
  $("show-keys").onclick = keys["?"];
}
