// The pane holds one view at a time. A view belongs to one request, run or grant for its whole life, and its buttons
// and replies reach only its own elements.
import { $, fill, h } from "./dom.js";

const setAside = new Map();
let [shownKey, shown] = [null, null];

export const shownView = () => shown;
const isUnsaved = (view) => view?.isUnsaved;
export const hasUnsaved = () => [shown, ...setAside.values()].some(isUnsaved);

/** Shows the view with this key. One that is left with a draft, or with a reply to come, is kept for a return. */
export function showView(key, make) {
  if (key === shownKey) return;
  if (isUnsaved(shown)) setAside.set(shownKey, shown);
  [shownKey, shown] = [key, setAside.get(key) ?? make()];
  setAside.delete(key);
  fill($("detail"), $("back"), shown.node).scrollTop = 0;
  shown.open?.();
}

export const showWords = (words) => showView(words, () => ({ node: h("p.empty", {}, words) }));

/** When someone else signs in, only the draft in plain sight passes to them. */
export function handOver() {
  setAside.clear();
  shown?.dropSecrets?.();
}
