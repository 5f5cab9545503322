// For a moment after the pane changes, its buttons take no press, since that press was aimed at what was there before.
import { $ } from "./dom.js";

const SETTLE_MS = 900;
const timers = {};
let lastPress = null;

addEventListener("pointerdown", (event) => (lastPress = event), { capture: true });
addEventListener("keydown", () => (lastPress = null), { capture: true });

function hold(state) {
  $("detail").classList.add(state);
  clearTimeout(timers[state]);
  timers[state] = setTimeout(() => $("detail").classList.remove(state), SETTLE_MS);
}

/** After a change that the reviewer asked for: a second tap or click must not land on what the first brought up. */
export function settle() {
  if (lastPress?.clientX >= $("detail").getBoundingClientRect().left) hold("settling");
}

/** After something that the reviewer did not expect: neither the pointer nor the keys may act yet. */
export function startle() {
  hold("settling");
  hold("startled");
}

export const isStartled = () => $("detail").classList.contains("startled");
