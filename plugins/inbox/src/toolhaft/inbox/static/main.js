// Signs in, ties the list to the request on show, and keeps both up to date.
import { call, hasSession, signIn, signOut } from "./api.js";
import { Detail } from "./detail.js";
import { $, fill, h, sentence, visible } from "./dom.js";
import { List } from "./list.js";

const PAUSE_MS = 3000;
const list = new List();
const detail = new Detail({ onDecided, onNext });
const selected = () => location.hash.slice(1);
const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS));

function setConnection(error) {
  $("connection").className = error ? "badge bad" : "badge good";
  $("connection").title = error?.message ?? "";
  const words = error ? "Reconnecting…" : "Live";
  if ($("connection").textContent !== words) fill($("connection"), words);
}

const showList = (isHistory) => list.show(isHistory).catch(setConnection);

function onDecided({ decision, tool }) {
  const news = !decision ? "More approvals are needed for " : decision.approved ? "Approved " : "Denied ";
  fill($("announcer"), news, visible(tool));
  list.refresh().catch(setConnection);
}

async function onNext() {
  location.hash = (await showList(false))?.[0]?.id ?? "";
}

function openSelected() {
  $("inbox").classList.toggle("has-request", selected() !== "");
  list.select(selected());
  $(`row-${selected()}`)?.scrollIntoView({ block: "nearest" });
  detail.open(selected());
}

function move(step) {
  const id = list.ids[Math.max(list.ids.indexOf(selected()) + step, 0)];
  if (id) location.hash = id;
}

// No single key decides anything: "a" only moves to the button.
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  a: () => $("approve")?.focus(),
  e: () => $("edit")?.click(),
  d: () => $("deny")?.click(),
  w: () => showList(false),
  h: () => showList(true),
  "/": () => $("search").focus(),
  "?": () => $("keys").showModal(),
};

function onKey(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if ($("keys").open || event.isComposing) return;
  if (key === "Enter" && event.repeat && !target.matches("textarea")) return event.preventDefault();
  if (key === "Enter" && (ctrlKey || metaKey)) return target.closest("form")?.requestSubmit();
  if (key === "Escape") return target === $("search") ? target.blur() : $("cancel")?.click();
  if (ctrlKey || metaKey || altKey || target.closest("input, select, form") || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
}

function showReviewer({ name, tenants, tools }) {
  const limits = [tenants, tools].filter(Boolean).map((names) => names.join(", ")).join(" · ");
  fill($("reviewer"), visible(name), limits && h("small", {}, " ", visible(limits)));
}

async function follow() {
  let position = null;
  for (;;) {
    try {
      if (position === null) {
        showReviewer(await call("me"));
        ({ position } = await call("events"));
      }
      await list.refresh();
      await detail.refresh().catch((error) => {
        if (error.kind !== "not_found") throw error;
      });
      setConnection();
      // A browser has six connections for a host, so tabs in the background hold none.
      if (document.hidden) await pause();
      const news = await call(`events?after=${position}&wait=${document.hidden ? 0 : 20}`);
      position = news.position;
      const arrived = news.events.filter(({ type }) => type === "requested");
      if (arrived.length) fill($("announcer"), "New request: ", visible(arrived.at(-1).request.tool));
    } catch (error) {
      setConnection(error);
      position = null;
      await pause();
    }
  }
}

// The feed tells of decisions, and not of results.
async function followOutcome() {
  for (;;) {
    await pause();
    const status = detail.request?.status;
    if (document.hidden || !["approved", "running"].includes(status)) continue;
    await detail.refresh().catch(setConnection);
    if (detail.request?.status !== status) await list.refresh().catch(setConnection);
  }
}

function start() {
  let typing;
  $("sign-in").remove();
  $("inbox").hidden = false;
  $("waiting").onclick = KEYS.w;
  $("history").onclick = KEYS.h;
  $("show-keys").onclick = KEYS["?"];
  $("close-keys").onclick = () => $("keys").close();
  $("sign-out").onclick = signOut;
  $("status").onchange = () => showList();
  $("older").onclick = () => list.showOlder().catch(setConnection);
  $("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => showList(), 200);
  };
  addEventListener("keydown", onKey);
  addEventListener("hashchange", openSelected);
  openSelected();
  follow();
  followOutcome();
}

function askForToken() {
  $("sign-in").hidden = false;
  $("token").focus();
  $("sign-in").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await signIn($("token").value.trim());
    } catch (error) {
      const problem = error.kind === "unauthorized" ? "that token is wrong, revoked or expired" : error.message;
      return fill($("sign-in-problem"), sentence(problem));
    }
    if ($("sign-in")) start();
  };
}

if (hasSession()) start();
else askForToken();
