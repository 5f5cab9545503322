// A form made from a schema. A field is {node, read(path, reading)}; one that was not touched gives its value back
// exactly, whatever the browser did to its line ends.
import { button, fill, h } from "../dom.js";
import { own, typeOf } from "../json.js";
import { visible } from "../text.js";
import { choice, json, numeric, scalar } from "./controls.js";
import { guidance, kindOf, limitsOf, numberOrText, resolve } from "./schema.js";
import { showPath } from "./values.js";

// Past these, a value is edited as JSON.
const DEEPEST = 6;
const MOST_ITEMS = 50;
// The server ends some messages with a type's limits as Python spells them.
const PYTHON_LIMITS = / \(\w+=[^()]*\)$/;
const BLANKS = { string: "", array: [], object: {}, boolean: false };
let lastId = 0;

export function argumentsForm(schema, values, asJson) {
  const top = field("Arguments", asJson ? {} : schema, values, { root: schema, depth: 0, required: true });
  let places;
  return {
    node: top.node,
    holdsNewSecret: () => top.node.querySelector("[type=password][data-typed]") !== null,

    /** The arguments; or undefined, with the problems shown, if something typed cannot be read. */
    read() {
      const reading = { places: (places = new Map()), problems: [] };
      const value = top.read([], reading);
      if (!reading.problems.length) return value;
      this.showProblems(reading.problems);
    },

    /** Put each problem beside its field, or the nearest one around it. */
    showProblems(problems) {
      for (const { path, message } of problems) {
        let depth = path.length;
        while (!places.has(JSON.stringify(path.slice(0, depth)))) depth--;
        const inner = depth < path.length && [showPath(path.slice(depth)), ": "];
        places.get(JSON.stringify(path.slice(0, depth)))(message, inner);
      }
      top.node.querySelector("[aria-invalid=true]")?.focus();
    },
  };
}

function field(name, given, value, { root, depth, required }) {
  const schema = resolve(given, root);
  const id = `field-${++lastId}`;
  const [slot, problem] = [h("div"), h("p.problem", { id: `${id}-problem` })];
  const hint = depth > 0 && guidance(schema) && h("p.hint", { id: `${id}-hint` }, visible(guidance(schema)));
  const canBeUnset = schema.nullable || !required;
  const isUnset = canBeUnset && (value === undefined || (value === null && schema.nullable));
  const unset = canBeUnset && h("input", { type: "checkbox", checked: isUnset, onchange: show });
  const unsetValue = isUnset ? value : schema.nullable ? null : undefined;
  let control;

  // Made on first need, as a schema may refer to itself.
  function show() {
    slot.hidden = Boolean(unset.checked);
    if (slot.hidden || control) return;
    const start = isUnset || value === undefined ? (schema.default ?? schema.enum?.[0] ?? BLANKS[schema.type]) : value;
    control = controlFor(schema, start, { root, depth: depth + 1 });
    (control.input ?? control.node).id = id;
    (control.input ?? control.node).setAttribute("aria-describedby", `${id}-hint ${id}-problem`);
    if (!control.input) control.node.setAttribute("aria-labelledby", `${id}-label`);
    fill(slot, control.node);
  }
  show();

  const label = h("label", { htmlFor: id, id: `${id}-label` }, visible(name));
  const toggle = unset && h("label.toggle", {}, unset, unsetValue === null ? "No value" : "Leave out");
  const head = h(depth ? "div.field-head" : "div.unseen", {}, label, toggle);
  return {
    node: h("div.field", {}, head, hint, slot, problem),
    read(path, reading) {
      const focusable = unset.checked ? unset : (control.input ?? control.node);
      fill(problem);
      focusable.ariaInvalid = null;
      reading.places.set(JSON.stringify(path), (message, inner) => {
        const plain = message.replace(PYTHON_LIMITS, () => `. ${limitsOf(schema)}`).trim();
        problem.append(h("span", {}, inner, visible(plain)));
        focusable.ariaInvalid = "true";
      });
      return unset.checked ? unsetValue : control.read(path, reading);
    },
  };
}

function controlFor(schema, value, place) {
  const kind = kindOf(schema);
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : kind === "boolean" && [true, false]);
  if (choices) return choice(choices, value);
  if (kind === "object" || kind === "array") {
    if (typeOf(value) !== kind || place.depth > DEEPEST) return json(value);
    if (kind === "object" && schema.properties) return group(schema, value, place);
    if (kind === "array" && schema.items && !schema.prefixItems && value.length <= MOST_ITEMS)
      return list(schema, value, place);
  }
  return !kind && numberOrText(schema) ? numeric(value) : scalar(kind, value);
}

function group(schema, value, place) {
  const fields = Object.keys({ ...schema.properties, ...value }).map((name) => {
    const required = Boolean(schema.required?.includes(name));
    const itsSchema = own(schema.properties, name) ?? schema.additionalProperties;
    return [name, field(name, itsSchema, own(value, name), { ...place, required })];
  });
  return {
    node: h(
      "div.group",
      { role: "group", tabIndex: -1 },
      fields.map(([, each]) => each.node),
    ),
    read: (path, reading) =>
      Object.fromEntries(fields.map(([name, each]) => [name, each.read([...path, name], reading)])),
  };
}

function list(schema, values, place) {
  const [items, rows] = [new Set(), h("ol.items")];
  const noteChange = () => rows.dispatchEvent(new Event("input", { bubbles: true }));
  const adder = button("button.small", "Add an item", () => {
    add().querySelector("input, textarea, select")?.focus();
    noteChange();
  });

  function add(value) {
    const item = field("Item", schema.items, value, { ...place, required: true });
    const row = h("li", {}, item.node);
    item.node.firstChild.append(
      button("button.small.quiet", "Remove", () => {
        items.delete(item);
        row.remove();
        adder.focus();
        noteChange();
      }),
    );
    items.add(item);
    return rows.appendChild(row);
  }
  values.forEach((value) => add(value));

  return {
    node: h("div.group", { role: "group", tabIndex: -1 }, rows, adder),
    read: (path, reading) => [...items].map((item, index) => item.read([...path, index], reading)),
  };
}
