// The items that match the filters, and the reviewer's place among them.
import { call, query } from "../api.js";
import { $, fill, h, say } from "../dom.js";
import { hasOwnVote } from "../session.js";
import { counted, sentence } from "../text.js";
import { setClock } from "../time.js";
import { loadFilterNames, showCounts } from "./filters.js";
import { Rows } from "./rows.js";
import { tabOf } from "./tabs.js";

const PAGE = 50;
const LARGEST_PAGE = 200;
const TYPING_MS = 200;

export class List {
  hasMore = false;
  /** Whether the rows are not yet those of the present filters. */
  isStale = true;
  #rows = new Rows();
  #items = [];
  #filters = {};
  #size = PAGE;
  #selected = "";
  /** The order of the rows when the selected one was last among them. */
  #trail = [];
  #reading;
  #reads = 0;
  #typing;

  constructor() {
    $("older").onclick = () => this.showMore().catch(() => {});
  }

  show(filters, selected) {
    const before = this.#filters;
    [this.#filters, this.#selected] = [filters, selected];
    if (JSON.stringify(filters) !== JSON.stringify(before)) {
      [this.isStale, this.#size, this.#trail] = [true, PAGE, []];
      [this.#reads, this.#reading] = [this.#reads + 1, null];
      if (filters.view !== before.view) this.#showInstead("Loading…");
      $("list").ariaBusy = "true";
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.refresh().catch(() => {}), filters.search === before.search ? 0 : TYPING_MS);
    }
    this.#rows.select(selected);
    this.#keepPlace();
  }

  /** Empties the list until it is next read. */
  forget() {
    this.isStale = true;
    this.#showInstead("Loading…");
  }

  showMore() {
    this.#size += PAGE;
    return this.refresh();
  }

  /** Resolves once the rows are those of the latest filters. */
  refresh() {
    clearTimeout(this.#typing);
    return (this.#reading = this.#read(++this.#reads));
  }

  /** The row after or before the selected one, or where that was if it has left the list. */
  neighbour(step) {
    return this.#onward(step)[0];
  }

  /** The next request that this reviewer has yet to answer, going round to the top after the last. */
  async nextToDecide() {
    const isOpen = (id) => id !== this.#selected && !hasOwnVote(this.#items.find((item) => item.id === id));
    await this.refresh();
    while (!this.#onward(1).some(isOpen) && this.hasMore) await this.showMore();
    return [...this.#onward(1), ...this.#rows.ids].find(isOpen);
  }

  #onward(step) {
    this.#keepPlace();
    const [ids, place] = [this.#rows.ids, this.#trail.indexOf(this.#selected)];
    if (place < 0) return ids;
    const passed = new Set(this.#trail.slice(0, place + 1));
    const border = ids.findLastIndex((id) => passed.has(id)) + 1;
    // Rows that have arrived above the place since are not ahead of it.
    const start = Math.max(
      border,
      ids.findIndex((id) => this.#trail.includes(id)),
    );
    return step > 0
      ? ids.slice(start)
      : ids
          .slice(0, start)
          .filter((id) => id !== this.#selected)
          .reverse();
  }

  #keepPlace() {
    const { ids } = this.#rows;
    if (!this.isStale && ids.includes(this.#selected)) this.#trail = ids;
  }

  async #read(read) {
    const [filters, tab] = [this.#filters, tabOf(this.#filters)];
    const isLatest = () => read === this.#reads;
    // The rows do not wait for these. If either fails, the next read makes up for it.
    this.#count(tab, filters, isLatest).catch(() => {});
    loadFilterNames().catch(() => {});
    try {
      const found = await load(tab, filters, this.#size, isLatest);
      if (isLatest()) return this.#draw(tab, found);
    } catch (error) {
      if (isLatest() && this.isStale) this.#showInstead(h("p.problem", { role: "alert" }, sentence(error.message)));
      throw error;
    }
    return this.#reading ?? this.refresh();
  }

  async #count(tab, filters, isLatest) {
    const counts = await call(`counts?${query(tab.counted?.(filters) ?? { outcome: "waiting" })}`);
    if (!isLatest()) return;
    showCounts(counts);
    say($("total"), tab.counted ? `${counts.exact ? "" : "At least "}${counted(counts.total, tab.noun)}` : "");
  }

  #draw(tab, { items, hasMore }) {
    const { search, tool, tenant, outcome, order } = this.#filters;
    const isFiltered = !tab.isUnfiltered && (search || tool || tenant || outcome);
    this.#rows.show(items, tab.row, { hasMore, isAsked: this.isStale });
    if (this.isStale) $("rows").scrollTop = 0;
    [this.#items, this.hasMore, this.isStale, $("list").ariaBusy] = [items, hasMore, false, null];
    this.#keepPlace();
    fill($("list-empty"), !items.length && (isFiltered ? `No ${tab.noun}s match.` : tab.empty()));
    say($("older"), order === "oldest" ? "Show newer" : "Show older");
    $("older").hidden = !hasMore;
  }

  #showInstead(words) {
    this.#rows.clear();
    fill($("list-empty"), words);
    fill($("total"));
    $("older").hidden = true;
  }
}

/** A search may give an empty page that is not the last. */
async function load(tab, filters, size, isWanted) {
  const items = new Map();
  let [left, cursor] = [size, null];
  do {
    const limit = Math.min(Math.max(left, PAGE), LARGEST_PAGE);
    const page = await tab.load(filters, { limit, cursor });
    setClock(page.now);
    for (const item of page.items) items.set(item.id, item);
    [left, cursor] = [left - limit, page.next];
  } while (cursor && (left > 0 || !items.size) && isWanted());
  return { items: [...items.values()], hasMore: cursor !== null };
}
