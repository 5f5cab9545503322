// One standing grant, which can be revoked.
import { call } from "../api.js";
import { badge, button, facts, fill, h, section } from "../dom.js";
import { announce } from "../notices.js";
import { addressOf } from "../route.js";
import { visible } from "../text.js";
import { time } from "../time.js";
import { showBounds } from "./bounds.js";
import { heading, View } from "./view.js";
import { Work } from "./work.js";

export class GrantView extends View {
  #work = new Work(() => this.#link("grants", "The grant for ", visible(this.#grant.tool)));
  #grant = null;
  #drawn = "";
  #id;
  #onChanged;

  constructor(id, { onChanged }) {
    super();
    [this.#id, this.#onChanged] = [id, onChanged];
  }

  get isUnsaved() {
    return this.#work.isSending;
  }

  async read() {
    const grant = (await call("grants")).grants.find(({ id }) => id === this.#id);
    if (grant || this.#grant) return grant;
    throw Object.assign(new Error("there is no such grant in force, or your sign-in does not cover it"), {
      kind: "not_found",
    });
  }

  /** With no grant, the one on screen has ended. */
  draw(inForce) {
    if (this.#work.isSending || JSON.stringify(inForce) === this.#drawn) return;
    this.#drawn = JSON.stringify(inForce);
    const grant = (this.#grant = inForce ?? this.#grant);
    fill(
      this.node,
      heading(visible(grant.tool), inForce ? badge("In force", "good") : badge("Ended", "plain")),
      facts({
        "Given by": visible(grant.reviewer),
        Given: time(grant.granted_at),
        Ends: inForce && time(grant.expires_at),
        Uses: String(grant.uses),
        "Given with": this.#link("history", "This request"),
      }),
      this.#work.node,
    );
    this.#work.show(
      inForce
        ? {
            content: section("Bounds", showBounds(grant)),
            buttons: button("button.danger", "Revoke", () => this.#revoke()),
          }
        : { content: h("p", {}, "This grant has ended, so such calls are asked about again.") },
    );
  }

  async #revoke() {
    const { error } = await this.#work.send(
      "Revoking…",
      call(`grants/${encodeURIComponent(this.#id)}`, { method: "DELETE" }),
    );
    this.dropReads();
    if (error && error.kind !== "not_found") return this.#work.fail("The revocation", error);
    this.draw();
    this.node.querySelector("h2").focus();
    announce("Revoked the grant for ", visible(this.#grant.tool));
    this.#onChanged();
  }

  #link(view, ...words) {
    return h("a", { href: addressOf(view, this.#id) }, words);
  }
}
