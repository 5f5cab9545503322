// The controls for single values. Each is {node, input, read(path, reading)}.
import { fill, h } from "../dom.js";
import { parse, typeOf } from "../json.js";
import { hasUnseen, visible } from "../text.js";
import { withLineEnds } from "./diff.js";

const NUMERAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DATE = /^\d{4}-\d\d-\d\d$/;
const CLOCKS = {
  time: { type: "time", name: "time", pattern: /^(\d\d:\d\d(?::\d\d)?)(\.\d+)?(Z|[-+]\d\d:\d\d)?$/ },
  datetime: {
    type: "datetime-local",
    name: "date and time",
    pattern: /^(\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?)(\.\d+)?(Z|[-+]\d\d:\d\d)?$/,
  },
};

/** The control for a kind of value. A value that such a control would alter is edited as text, or as JSON. */
export function scalar(kind, value) {
  const type = typeOf(value);
  if (kind === "decimal" && ["undefined", "string", "number"].includes(type)) return decimal(value);
  if (kind === "number" && ["undefined", "number"].includes(type)) return number(value);
  if (type !== "string" || !["string", "secret", "date", "time", "datetime"].includes(kind)) return json(value);
  if (kind === "secret") return secret(value);
  if (kind === "date" && (!value || DATE.test(value))) return date(value);
  if (kind in CLOCKS && (!value || CLOCKS[kind].pattern.test(value))) return clock(CLOCKS[kind], value);
  return withCopy(typed([textarea(value)], value, (text) => withLineEnds(value, text)));
}

/** For a value that may be a number or a text: it keeps its type, and has a field for digits if it is numeric. */
export function numeric(value) {
  if (typeOf(value) === "number") return number(value);
  return value === undefined || (typeof value === "string" && NUMERAL.test(value)) ? decimal(value) : json(value);
}

export function choice(listed, value) {
  const same = (other) => JSON.stringify(other) === JSON.stringify(value);
  const choices = value === undefined || listed.some(same) ? listed : [value, ...listed];
  const words = (each) => visible(each && typeof each === "string" ? each : JSON.stringify(each)).textContent;
  const input = h(
    "select",
    {},
    choices.map((each) => h("option", { selected: same(each) }, words(each))),
  );
  return { node: input, input, read: () => choices[input.selectedIndex] };
}

export function json(value) {
  const input = Object.assign(textarea(JSON.stringify(value, null, 2) ?? ""), {
    className: "json",
    placeholder: "JSON",
  });
  return withCopy(typed([input], value, parse));
}

const textarea = (text) =>
  h("textarea", { value: text, spellcheck: false, rows: Math.min(text.split("\n").length, 12) });
const digits = (text) => h("input.short", { value: text ?? "", autocomplete: "off" });

/** What was typed, spelled as a JSON number. No digit is lost, as it is never a float. */
function numeral(text) {
  if (!NUMERAL.test(text.trim())) throw new Error("expected a number, such as 1250 or 12.5");
  return text
    .trim()
    .replace(/^\+/, "")
    .replace(/^(-?)0*(?=\d)/, "$1")
    .replace(/^(-?)\./, "$10.")
    .replace(/\.(?!\d)/, "");
}

const number = (value) => typed([digits(JSON.stringify(value))], value, (text) => parse(numeral(text)));

// It is sent as text, since the server would read a JSON number as a float.
const decimal = (value) => typed([digits(typeof value === "string" ? value : JSON.stringify(value))], value, numeral);

function secret(mask) {
  const input = h("input", { type: "password", autocomplete: "new-password", placeholder: mask && "Unchanged" });
  input.oninput = () => input.toggleAttribute("data-typed", input.value !== "");
  return typed([input], mask, (text) => text);
}

function whole(text, name) {
  if (!text) throw new Error(`expected a whole ${name}`);
  return text;
}

const date = (value) => typed([h("input.short", { type: "date", value })], value, (text) => whole(text, "date"));

/** A time is shown as it was written, with its offset beside it, and never moved into the browser's own zone. */
function clock({ type, name, pattern }, value) {
  const [, time = "", fraction = "", zone = ""] = value.match(pattern) ?? [];
  const input = h("input", { type, step: 1, value: time });
  const offset = h("input", { value: zone, placeholder: "none", autocomplete: "off" });
  const control = typed([input, offset], value, (newTime, newZone) => {
    if (!/^(Z|[-+]\d\d:\d\d)?$/i.test(newZone.trim()))
      throw new Error("expected an offset such as +02:00, or Z for UTC");
    const withSeconds = whole(newTime, name).replace(/(^|T)\d\d:\d\d$/, "$&:00");
    return withSeconds + (withSeconds.endsWith(time.slice(-8)) ? fraction : "") + newZone.trim().toUpperCase();
  });
  return { ...control, node: h("div.clock", {}, input, h("label.toggle", {}, "UTC offset", offset)) };
}

/** A control that is typed into. Left as it was, it gives its value back exactly. */
function typed(inputs, value, convert) {
  const texts = () => inputs.map((input) => input.value);
  const untouched = texts();
  return {
    node: inputs[0],
    input: inputs[0],
    read(path, reading) {
      try {
        const isUntouched = value !== undefined && texts().every((text, index) => text === untouched[index]);
        return isUntouched ? value : convert(...texts());
      } catch (error) {
        reading.problems.push({ path, message: error.message });
      }
    },
  };
}

/** Characters that a text box cannot show are marked in a copy below it. */
function withCopy(control) {
  const [{ input }, copy] = [control, h("p.text.hint")];
  input.oninput = () => fill(copy, hasUnseen(input.value) && ["Holds: ", visible(input.value)]);
  input.oninput();
  return { ...control, node: h("div", {}, input, copy) };
}
