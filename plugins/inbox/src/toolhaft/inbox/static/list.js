// The waiting requests, or the history.
import { call } from "./api.js";
import { $, fill, h, visible } from "./dom.js";
import { badge } from "./status.js";
import { setClock, time } from "./time.js";

export class List {
  #isHistory = false;
  #pages = 1;
  #reads = 0;
  #drawn = "";
  #selected = "";
  ids = [];

  show(isHistory = this.#isHistory) {
    [this.#isHistory, this.#pages] = [isHistory, 1];
    $("waiting").ariaPressed = !isHistory;
    $("history").ariaPressed = isHistory;
    $("status").hidden = !isHistory;
    return this.refresh();
  }

  showOlder() {
    this.#pages++;
    return this.refresh();
  }

  /** Gives the waiting requests, whichever list is shown. */
  async refresh() {
    const [read, search] = [++this.#reads, $("search").value.trim()];
    const isFiltered = this.#isHistory || search;
    const [waiting, filtered] = await Promise.all([
      load(["pending"], "", isFiltered ? 1 : this.#pages),
      isFiltered && load(this.#isHistory ? $("status").value.split(" ") : ["pending"], search, this.#pages),
    ]);
    if (read !== this.#reads) return waiting.requests;
    const count = waiting.requests.length ? `${waiting.requests.length}${waiting.hasMore ? "+" : ""}` : "";
    fill($("count"), count);
    document.title = `${count && `(${count}) `}Toolhaft inbox`;
    const { requests, hasMore } = filtered || waiting;
    const nothing = isFiltered ? "No requests match." : "Nothing is waiting. New requests appear here as they come.";
    fill($("list-empty"), !requests.length && nothing);
    $("older").hidden = !hasMore;
    this.#draw(requests);
    return waiting.requests;
  }

  select(id) {
    this.#selected = id;
    for (const link of $("list").querySelectorAll("a")) link.ariaCurrent = link.id === `row-${id}` ? "true" : null;
  }

  #draw(requests) {
    const state = requests.map(({ id, status }) => `${id} ${status}`).join();
    if (state === this.#drawn) return;
    const focused = $("list").contains(document.activeElement) && document.activeElement.id;
    [this.#drawn, this.ids] = [state, requests.map(({ id }) => id)];
    fill($("list"), requests.map(row));
    this.select(this.#selected);
    if (focused) $(focused)?.focus();
  }
}

async function load(statuses, search, pages) {
  const query = new URLSearchParams([...statuses.map((status) => ["status", status]), ["search", search], ["brief", 1]]);
  const requests = [];
  for (;;) {
    const page = await call(`requests?${query}`);
    setClock(page.now);
    requests.push(...page.requests);
    if (page.before === null || --pages === 0) return { requests, hasMore: page.before !== null };
    query.set("before", JSON.stringify(page.before));
  }
}

function row(request) {
  const { id, tool, user, tenant, preview, decision, status } = request;
  const who = [user, tenant].filter(Boolean).map((name, index) => [index > 0 && " · ", visible(name)]);
  const when = status === "pending"
    ? ["expires ", time(request.expires_at)]
    : [decision?.edited && "edited · ", decision?.reviewer && [visible(decision.reviewer), ", "],
      time(request.decided_at ?? request.expires_at)];
  const corner = status === "pending" ? h("small", {}, time(request.created_at)) : badge(request);
  return h("li", {}, h("a", { id: `row-${id}`, href: `#${encodeURIComponent(id)}` },
    h("span.line", {}, h("strong", {}, visible(tool)), corner),
    h("span.preview", {}, visible(preview)),
    h("small.line", {}, h("span", {}, who), h("span", {}, when))));
}
