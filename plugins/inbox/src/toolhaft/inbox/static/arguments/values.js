// Arguments, laid out for reading. Nothing is folded away or cut short.
import { h } from "../dom.js";
import { own, typeOf } from "../json.js";
import { visible } from "../text.js";
import { kindOf, resolve } from "./schema.js";

const LOOKS_LIKE_ANOTHER_TYPE = /^(true|false|null|-?\d+(\.\d+)?)$/;
// An element for each of very many values would stall the page, so past this they are shown as JSON.
const MOST_VALUES = 2000;
const isNested = (value) => ["array", "object"].includes(typeOf(value));
const count = (value) => (isNested(value) ? Object.values(value).reduce((sum, item) => sum + count(item), 1) : 1);
const asJson = (value) => h("span.text.json", {}, visible(JSON.stringify(value)));
const aside = (words) => h("span.absent", {}, words);

/** `notes` has something to show beside some of an object's values, by name. */
export function showValue(value, schema, root, notes) {
  const type = typeOf(value);
  if (type === "undefined") return aside("not given");
  if (type === "string") {
    if (!value) return aside("empty text");
    if (!LOOKS_LIKE_ANOTHER_TYPE.test(value)) return h("span.text", {}, visible(value));
    return h(kindOf(resolve(schema, root)) === "decimal" ? "span.literal" : "span.text.quoted", {}, value);
  }
  if (type === "array" && count(value) > MOST_VALUES) return asJson(value);
  if (type === "array") {
    const { items } = resolve(schema, root);
    if (!value.length) return aside("empty list");
    return h(
      "ol.items",
      {},
      value.map((item) => h("li", {}, showValue(item, items, root))),
    );
  }
  if (type !== "object") return h("span.literal", {}, JSON.stringify(value));
  if (Object.keys(value).length > MOST_VALUES) return asJson(value);
  const { properties } = resolve(schema, root);
  const rows = Object.entries(value).map(([name, item]) => {
    const itsSchema = own(properties, name);
    const about = itsSchema?.description && h("small", {}, visible(itsSchema.description.trim()));
    return h(
      "div",
      {},
      h("dt", {}, visible(name), about),
      h("dd", {}, showValue(item, itsSchema, root), notes?.get(name)),
    );
  });
  return rows.length ? h("dl.values", {}, rows) : aside("none");
}

export const showPath = (path) => visible(path.map((key) => (typeof key === "number" ? key + 1 : key)).join(" › "));
