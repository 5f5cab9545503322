// Exactly which calls a grant lets run unasked.
import { showValue } from "../arguments/values.js";
import { h } from "../dom.js";
import { visible } from "../text.js";
import { duration } from "../time.js";

const strong = (text) => h("strong", {}, visible(text));

export function showBounds({ tool, tenant, user, conversation, rules }) {
  return [
    h(
      "p",
      {},
      "It covers only calls of ",
      strong(tool),
      " by ",
      strong(user),
      tenant && [" at ", strong(tenant)],
      ", in the conversation ",
      strong(conversation),
      ". Other rules and limits still apply.",
    ),
    rules.map(showRule),
  ];
}

function showRule({ rule, seconds, vary, at_most: atMost, equal }) {
  const row = (path, ...bound) => h("div", {}, h("dt", {}, visible(path)), h("dd.bound", {}, bound));
  return [
    h(
      "p",
      {},
      "For ",
      h("strong", {}, duration(seconds)),
      " from the approval, the rule ",
      h("span.rule", {}, visible(rule)),
      " does not ask if:",
    ),
    h(
      "div.sheet",
      {},
      h(
        "dl.values",
        {},
        vary.map((path) => row(path, "is anything")),
        atMost.map(({ path, value }) => row(path, "is at most ", showValue(value))),
        equal.map(({ path, value }) => row(path, "is exactly ", showValue(value))),
      ),
    ),
  ];
}
