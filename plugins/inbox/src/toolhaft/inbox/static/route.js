// The address holds the tab, the filters and what is open: ?view=history&tenant=acme#ID.
import { query } from "./api.js";

const FILTERS = ["view", "search", "tool", "tenant", "outcome", "order"];
let onChange;

export function route() {
  const given = new URLSearchParams(location.search);
  return {
    filters: Object.fromEntries(FILTERS.map((name) => [name, given.get(name) ?? ""])),
    id: location.hash.slice(1),
  };
}

function address(filters, id) {
  const search = String(query(filters));
  return `${location.pathname}${search && `?${search}`}${id ? `#${id}` : ""}`;
}

/** The address of something on another tab. It keeps the filters, so that "Next waiting" stays within them. */
export const addressOf = (view, id) => address({ ...route().filters, view, outcome: "" }, id);

/** The screen changes before this returns, so the next key cannot act on what is being left. */
export function go({ id = route().id, ...changes }, how = "pushState") {
  history[how](null, "", address({ ...route().filters, ...changes }, id));
  onChange();
}

export function followRoute(listener) {
  onChange = listener;
  addEventListener("popstate", listener);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.href !== location.href) history.pushState(null, "", link.href);
    listener();
  });
  listener();
}
