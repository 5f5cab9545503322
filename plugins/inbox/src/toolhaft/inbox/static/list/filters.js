// The tabs and filters above the list. They show what the address says, and change only the address.
import { call } from "../api.js";
import { $, fill, h, say } from "../dom.js";
import { go, route } from "../route.js";
import { visible } from "../text.js";
import { TABS, tabOf } from "./tabs.js";

let names = { tools: [], tenants: [] };

export function listenToFilters() {
  for (const [name, tab] of Object.entries(TABS))
    $(name).onclick = () => go(toTab(tab, name === "waiting" ? "" : name));
  $("unknown").onclick = () => go({ view: "history", outcome: "unknown", search: "", tool: "", tenant: "", id: "" });
  for (const name of ["search", "tool", "tenant", "outcome", "order"]) {
    $(name).oninput = () => go({ [name]: $(name).value }, "replaceState");
  }
}

function toTab(tab, view) {
  const { filters, id } = route();
  const from = tabOf(filters);
  return { view, outcome: from === tab ? filters.outcome : "", id: from.View === tab.View ? id : "" };
}

export function showFilters(filters) {
  const tab = tabOf(filters);
  for (const name in TABS) $(name).ariaPressed = TABS[name] === tab;
  $("filters").hidden = $("order").hidden = Boolean(tab.isUnfiltered);
  $("outcome").hidden = !tab.outcomes;
  if ($("search").value !== filters.search) $("search").value = filters.search;
  $("order").value = filters.order === "oldest" ? "oldest" : "";
  offer(
    $("outcome"),
    Object.entries(tab.outcomes ?? {}).map(([value, [label]]) => [value, label]),
    filters.outcome,
  );
  for (const name of ["tool", "tenant"]) {
    const values = new Set([...names[`${name}s`], filters[name]].filter(Boolean));
    const options = [...values].map((value) => [value, visible(value).textContent]);
    offer($(name), [["", `All ${name}s`], ...options], filters[name]);
  }
}

function offer(select, options, chosen) {
  const offered = JSON.stringify(options);
  if (select.dataset.offered !== offered)
    fill(
      select,
      options.map(([value, label]) => h("option", { value }, label)),
    );
  select.dataset.offered = offered;
  select.selectedIndex = Math.max(
    options.findIndex(([value]) => value === chosen),
    0,
  );
}

export async function loadFilterNames() {
  names = await call("filters");
  showFilters(route().filters);
}

export function showCounts({ waiting, unknown }) {
  say($("count"), waiting ? waiting.toLocaleString("en") : "");
  document.title = `${waiting ? `(${waiting}) ` : ""}Toolhaft inbox`;
  say($("unknown"), `${unknown} need${unknown === 1 ? "s" : ""} a person`);
  $("unknown").hidden = !unknown;
}
