// What the views of a request, a run and a grant share: reading from the inbox, and the first drawing.
import { fill, h } from "../dom.js";
import { settle } from "../settling.js";
import { sentence } from "../text.js";

/** A subclass gives `read()`, and `draw(found)`, which fills `node`. */
export class View {
  node = h("article", {}, h("p.empty", { role: "status" }, "Loading…"));
  #isDrawn = false;
  #isMissing = false;
  #reads = 0;

  /** Whether it may change with no event to say so. */
  get isUnfinished() {
    return !this.#isDrawn && !this.#isMissing;
  }

  open() {
    if (this.#isDrawn) this.#arrive();
    this.refresh().catch(() => {}); // the next heartbeat tries again, and reports an outage
  }

  async refresh() {
    const read = ++this.#reads;
    try {
      const found = await this.read();
      if (read !== this.#reads && this.#isDrawn) return;
      this.draw(found);
      if (!this.#isDrawn) this.#arrive();
      this.#isDrawn = true;
    } catch (error) {
      this.#isMissing = error.kind === "not_found";
      if (this.#isMissing || !this.#isDrawn) {
        this.#isDrawn = false;
        fill(this.node, h("p.empty", { role: "alert" }, sentence(error.message)));
      }
      if (!this.#isMissing) throw error;
    }
  }

  /** What was read before a change must not be drawn after it. */
  dropReads() {
    this.#reads++;
  }

  #arrive() {
    if (!this.node.isConnected) return;
    settle();
    if (!document.activeElement.closest(".filters")) this.node.querySelector("h2").focus();
  }
}

export const heading = (title, badge) => h("div.title", {}, h("h2", { id: "title", tabIndex: -1 }, title), badge);
