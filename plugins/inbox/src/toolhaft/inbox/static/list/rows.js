// The rows of the list. While the reviewer points at them, none moves: one that has left stays, dimmed, and new ones
// go at the end.
import { $, fill, h, say } from "../dom.js";

// A finger is not seen until it lands, so on a touch screen the reviewer may always be aiming.
const touchScreen = matchMedia("(pointer: coarse)");

export class Rows {
  #links = new Map();
  #items = [];
  #describe;
  #selected = "";
  #firstArrived;
  #isPointing = false;

  constructor() {
    const area = $("rows");
    area.onpointerover = area.onpointermove = () => (this.#isPointing = true);
    area.onpointerleave = ({ pointerType }) => pointerType === "mouse" && this.#stopPointing();
    addEventListener("keydown", ({ key }) => ["Control", "Meta", "Shift"].includes(key) || this.#stopPointing());
    $("arrived").onclick = () => {
      this.#arrange();
      this.#links.get(this.#firstArrived)?.scrollIntoView({ block: "nearest" });
    };
  }

  /** The ids of the rows that still belong here, as they are on screen. */
  get ids() {
    const present = new Set(this.#items.map(({ id }) => id));
    return [...this.#links.keys()].filter((id) => present.has(id));
  }

  clear() {
    this.#items = [];
    this.#arrange();
  }

  /** `isAsked` says that the reviewer asked for this change, and so expects it. */
  show(items, describe, { hasMore, isAsked }) {
    [this.#items, this.#describe] = [items, describe];
    const isInSight = $("rows").offsetParent !== null;
    if ((this.#isPointing || touchScreen.matches) && isInSight && !isAsked) this.#hold(hasMore);
    else this.#arrange();
  }

  select(id) {
    const isNew = id !== this.#selected;
    this.#selected = id;
    for (const [each, link] of this.#links) link.ariaCurrent = each === id ? "true" : null;
    if (isNew) this.#links.get(id)?.scrollIntoView({ block: "nearest" });
  }

  #stopPointing() {
    if (!this.#isPointing) return;
    this.#isPointing = false;
    this.#arrange();
  }

  #arrange() {
    const focused = document.activeElement;
    const links = new Map(this.#items.map((item) => [item.id, this.#link(item)]));
    const isSame = String([...links.keys()]) === String([...this.#links.keys()]);
    this.#links = links;
    $("arrived").hidden = true;
    if (isSame) return;
    fill(
      $("list"),
      [...links.values()].map((link) => link.parentElement),
    );
    if ($("list").contains(focused)) focused.focus({ preventScroll: true });
  }

  #hold(hasMore) {
    // The last rows may only have been pushed onto the next page.
    const lastKept = hasMore && this.ids.at(-1);
    for (const [id, link] of this.#links) {
      if (id === lastKept) break;
      link.classList.add("left");
    }
    for (const item of this.#items) {
      const link = this.#link(item);
      if (!this.#links.has(item.id)) $("list").append(link.parentElement);
      this.#links.set(item.id, link);
    }
    const onScreen = new Map(this.ids.map((id, place) => [id, place]));
    const early = this.#items.filter(({ id }, place) => onScreen.get(id) > place);
    this.#firstArrived = early[0]?.id;
    say($("arrived"), `Show ${early.length} new`);
    $("arrived").hidden = !early.length;
  }

  /** A row keeps its element, so that a press that has begun on it still ends on it. */
  #link(item) {
    const link =
      this.#links.get(item.id) ?? h("li", {}, h("a", { id: `row-${item.id}`, href: `#${item.id}` })).firstChild;
    link.classList.remove("left");
    link.ariaCurrent = item.id === this.#selected ? "true" : null;
    const drawn = JSON.stringify(item);
    if (link.drawn === drawn) return link;
    const { title, corner, preview, who, when } = this.#describe(item);
    return fill(
      Object.assign(link, { drawn }),
      h("span.line", {}, h("strong", {}, title), corner),
      h("span.preview", {}, preview),
      h("small.line", {}, h("span", {}, who), h("span", {}, when)),
    );
  }
}
