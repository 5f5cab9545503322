// One run: the user's request, and each call with its verdict.
import { call, query } from "../api.js";
import { button, facts, fill, h, section } from "../dom.js";
import { counted, sentence, visible } from "../text.js";
import { time } from "../time.js";
import { CallList, showPrompt } from "./calls.js";
import { heading, View } from "./view.js";

const PAGE = 100;

export class RunView extends View {
  #calls = new CallList();
  #title = heading("Run");
  #body = h("div.about");
  #problem = h("p.problem", { role: "alert" });
  #pages = 1;
  #drawn = "";
  #id;

  constructor(id) {
    super();
    this.#id = id;
  }

  async read() {
    const found = { calls: [] };
    for (let page = 0; page < this.#pages && found.next !== null; page++) {
      const { run, calls, next } = await call(
        `runs/${encodeURIComponent(this.#id)}?${query({ limit: PAGE, cursor: found.next })}`,
      );
      Object.assign(found, { run, next, calls: [...found.calls, ...calls] });
    }
    return found;
  }

  draw(found) {
    if (!this.#body.parentElement) fill(this.node, this.#title, this.#body, this.#problem);
    fill(this.#problem);
    if (JSON.stringify(found) === this.#drawn) return;
    this.#drawn = JSON.stringify(found);
    const { run, calls, next } = found;
    fill(
      this.#body,
      facts({
        User: visible(run.user) || "Not recorded",
        Tenant: visible(run.tenant),
        Started: time(run.started_at),
        Thread: visible(run.thread_id),
        Run: visible(run.run_id),
      }),
      showPrompt(run.prompt),
      section(
        counted(run.calls, "call"),
        this.#calls.show(calls),
        next && button("button", "Show later calls", () => this.#more()),
      ),
    );
  }

  #more() {
    this.#pages++;
    this.refresh().catch((error) => fill(this.#problem, sentence(error.message)));
  }
}
