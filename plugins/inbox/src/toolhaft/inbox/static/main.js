// Signs in, and ties the list and the pane to the address.
import { $, fill, h, joined, say } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { listenToFilters, showFilters } from "./list/filters.js";
import { List } from "./list/list.js";
import { tabOf } from "./list/tabs.js";
import { stayLive } from "./live.js";
import { announce } from "./notices.js";
import { handOver, hasUnsaved, showView, showWords } from "./pane.js";
import { followRoute, go, route } from "./route.js";
import { session } from "./session.js";
import { startle } from "./settling.js";
import { explainEnd, signIn, signOut } from "./sign-in.js";
import { visible } from "./text.js";

const list = new List();
// The list shows its own failures, and the next heartbeat tries again.
const reloadList = () => list.refresh().catch(() => {});
let moves = 0;

function showRoute() {
  const { filters, id } = route();
  const { noun, View } = tabOf(filters);
  moves++;
  $("inbox").classList.toggle("has-request", id !== "");
  $("detail").tabIndex = id ? 0 : -1; // so that the keyboard can scroll it
  say($("back"), `‹ All ${noun}s`);
  showFilters(filters);
  list.show(filters, id);
  if (id) showView(`${noun} ${id}`, () => new View(id, { onChanged: reloadList, onNext }));
  else showWords(`Choose a ${noun} to see it here.`);
}

/** Empties the pane while the list loads, then opens what `choose` picks, unless the reviewer has gone elsewhere. */
async function moveAfter(loading, choose) {
  const move = ++moves;
  showWords("Loading…");
  const id = await loading.then(choose, () => undefined);
  if (move !== moves) return;
  if (id === undefined) stay();
  else go({ id });
}

/** The keys that follow were meant for another request. */
function stay() {
  showRoute();
  startle();
  $("title")?.focus();
  announce("There are no more.");
}

function move(step) {
  const id = list.neighbour(step);
  if (list.isStale) moveAfter(list.refresh(), () => list.neighbour(step));
  else if (id) go({ id });
  else if (step > 0 && list.hasMore) moveAfter(list.showMore(), () => list.neighbour(step));
  else stay();
}

function onNext() {
  if (route().filters.view) go({ view: "", outcome: "" });
  moveAfter(list.nextToDecide(), (id) => id ?? "");
}

function showReviewer({ name, roles, tenants, tools }) {
  const limits = [roles, tenants, tools].map((names) => visible(names?.join(", "))).filter(Boolean);
  fill($("reviewer"), visible(name), limits.length > 0 && h("small", {}, " ", joined(limits, " · ")));
}

async function enter() {
  const before = session.reviewer;
  await signIn();
  showReviewer(session.reviewer);
  $("inbox").hidden = false;
  if (!before) start();
  else list.forget(); // the new sign-in may cover other tenants
  if (before && before.name !== session.reviewer.name) handOver();
  stayLive(list);
}

function start() {
  $("sign-out").onclick = signOut;
  for (const closer of document.querySelectorAll("dialog button")) {
    closer.onclick = () => closer.closest("dialog").close(closer.value);
  }
  addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
  listenToKeys(move);
  listenToFilters();
  followRoute(showRoute);
}

session.onEnded = (reason) => {
  explainEnd(reason);
  if ($("inbox").hidden) return;
  $("inbox").hidden = true;
  document.querySelector("dialog[open]")?.close();
  enter();
};
enter();
