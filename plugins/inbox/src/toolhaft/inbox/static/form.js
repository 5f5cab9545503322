// A form made from a schema. A field is {node, read(path, reading)}; one that was not touched gives its value back
// exactly, whatever the browser did to its line ends.
import { button, fill, h, hasUnseen, visible } from "./dom.js";
import { own, parse, typeOf } from "./json.js";
import { guidance, resolve } from "./schema.js";
import { showPath } from "./values.js";

// Past these, a value is edited as JSON.
const DEEPEST = 6;
const MOST_ITEMS = 50;
const BLANKS = { string: "", array: [], object: {}, boolean: false };
let lastId = 0;

export function argumentsForm(schema, values, asJson) {
  const top = field("Arguments", asJson ? {} : schema, values, { root: schema, depth: 0, required: true });
  let places;
  return {
    node: top.node,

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
        places.get(JSON.stringify(path.slice(0, depth)))(h("span", {}, inner, visible(message)));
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
      reading.places.set(JSON.stringify(path), (message) => {
        problem.append(message);
        focusable.ariaInvalid = "true";
      });
      return unset.checked ? unsetValue : control.read(path, reading);
    },
  };
}

function controlFor(schema, value, place) {
  const type = schema.type === "integer" ? "number" : schema.type;
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : type === "boolean" && [true, false]);
  if (choices) return choice(choices, value);
  if ((value !== undefined && typeOf(value) !== type) || place.depth > DEEPEST) return json(value);
  if (type === "string") return typed(textarea(value), value, (text) => text);
  if (type === "number") return number(value);
  if (type === "object" && schema.properties) return group(schema, value, place);
  if (type === "array" && schema.items && !schema.prefixItems && value.length <= MOST_ITEMS) {
    return list(schema, value, place);
  }
  return json(value);
}

function choice(listed, value) {
  const same = (other) => JSON.stringify(other) === JSON.stringify(value);
  const choices = value === undefined || listed.some(same) ? listed : [value, ...listed];
  const words = (each) => visible(typeof each === "string" ? each : JSON.stringify(each)).textContent;
  const input = h("select", {}, choices.map((each) => h("option", { selected: same(each) }, words(each))));
  return { node: input, input, read: () => choices[input.selectedIndex] };
}

function textarea(text) {
  return h("textarea", { value: text, spellcheck: false, rows: Math.min(text.split("\n").length, 12) });
}

function number(value) {
  const input = h("input", { value: JSON.stringify(value) ?? "", autocomplete: "off" });
  return typed(input, value, (text) => {
    if (!/^-?\d*\.?\d+(e[-+]?\d+)?$/i.test(text.trim())) throw new Error("expected a number, such as 1250 or 12.5");
    return parse(text.trim().replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, "$10."));
  });
}

function json(value) {
  const input = textarea(JSON.stringify(value, null, 2) ?? "");
  input.className = "json";
  input.placeholder = "JSON";
  return typed(input, value, parse);
}

/** A control that is typed into. Characters that it cannot show are marked in a copy below it. */
function typed(input, value, convert) {
  const [untouched, copy] = [input.value, h("p.text.hint")];
  input.oninput = () => fill(copy, hasUnseen(input.value.trim()) && ["Holds: ", visible(input.value)]);
  input.oninput();
  return {
    node: h("div", {}, input, copy),
    input,
    read(path, reading) {
      try {
        return input.value === untouched && value !== undefined ? value : convert(input.value);
      } catch (error) {
        reading.problems.push({ path, message: error.message });
      }
    },
  };
}

function group(schema, value, place) {
  const fields = Object.keys({ ...schema.properties, ...value }).map((name) => {
    const required = Boolean(schema.required?.includes(name));
    const itsSchema = own(schema.properties, name) ?? schema.additionalProperties;
    return [name, field(name, itsSchema, own(value, name), { ...place, required })];
  });
  return {
    node: h("div.group", { role: "group", tabIndex: -1 }, fields.map(([, each]) => each.node)),
    read: (path, reading) => Object.fromEntries(fields.map(([name, each]) => [name, each.read([...path, name], reading)])),
  };
}

function list(schema, values, place) {
  const [items, rows] = [new Set(), h("ol.items")];
  const adder = button("button.small", "Add an item", () => add().querySelector("input, textarea, select")?.focus());

  function add(value) {
    const item = field("Item", schema.items, value, { ...place, required: true });
    const row = h("li", {}, item.node);
    item.node.firstChild.append(button("button.small.quiet", "Remove", () => {
      items.delete(item);
      row.remove();
      adder.focus();
    }));
    items.add(item);
    return rows.appendChild(row);
  }
  values.forEach((value) => add(value));

  return {
    node: h("div.group", { role: "group", tabIndex: -1 }, rows, adder),
    read: (path, reading) => [...items].map((item, index) => item.read([...path, index], reading)),
  };
}
