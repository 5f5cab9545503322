// Reads as much of a JSON Schema as a form needs. The server does the validating.
import { own, typeOf } from "../json.js";

const LONGEST_CHAIN = 20;

/** A schema with its `$ref`s followed and "or null" taken out. `root` is the document that it is part of. */
export function resolve(schema, root) {
  let nullable = false;
  for (let hops = 0; hops < LONGEST_CHAIN && typeOf(schema) === "object"; hops++) {
    const { $ref, anyOf, oneOf, allOf, ...rest } = schema;
    const branches = anyOf ?? oneOf ?? allOf;
    const others = branches?.filter((branch) => branch.type !== "null");
    if ($ref) {
      const keys = $ref
        .split("/")
        .slice(1)
        .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
      schema = { ...keys.reduce(own, root), anyOf, oneOf, allOf, ...rest };
    } else if (others?.length === 1) {
      nullable ||= branches.length > 1;
      schema = { ...others[0], ...rest };
    } else {
      const types = [schema.type ?? []].flat();
      const kinds = types.filter((type) => type !== "null");
      nullable ||= kinds.length < types.length || others?.length < branches?.length;
      return { ...schema, nullable, type: kinds.length === 1 && !branches ? kinds[0] : undefined };
    }
  }
  return {};
}

const pythonType = (schema) => schema["x-python-type"] ?? {};
const FORMATS = { date: "date", time: "time", "date-time": "datetime", decimal: "decimal", password: "secret" };

/** What sort of field a resolved schema needs: its JSON type, or one of the kinds of text in FORMATS. */
export function kindOf(schema) {
  if (pythonType(schema).type === "decimal") return "decimal";
  if (schema.type === "string") return own(FORMATS, schema.format) ?? "string";
  return schema.type === "integer" ? "number" : schema.type;
}

/** The number's schema, in a choice of a number or a text. That is how a decimal looks in a plain JSON Schema. */
export function numberOrText({ anyOf = [] }) {
  const types = anyOf.map(({ type }) => type).filter((type) => type !== "null");
  return String(types.sort()) === "number,string" && anyOf.find(({ type }) => type === "number");
}

const LIMITS = {
  minimum: "At least #",
  exclusiveMinimum: "More than #",
  maximum: "At most #",
  exclusiveMaximum: "Less than #",
  multipleOf: "A multiple of #",
  minLength: "At least # characters",
  maxLength: "At most # characters",
  minItems: "At least # items",
  maxItems: "At most # items",
};
const AMOUNT_LIMITS = {
  ge: "At least #",
  gt: "More than #",
  le: "At most #",
  lt: "Less than #",
  multiple_of: "A multiple of #",
  max_digits: "At most # digits",
  decimal_places: "At most # decimal places",
};
const TIME_LIMITS = { ge: "Not before #", gt: "After #", le: "Not after #", lt: "Before #" };
const TIME_DEMANDS = {
  past: "In the past.",
  future: "In the future.",
  aware: "With an offset from UTC.",
  naive: "With no offset from UTC.",
};

/** The limits of a resolved schema, in words. */
export function limitsOf(schema) {
  const python = pythonType(schema);
  const isTime = ["date", "time", "datetime"].includes(python.type);
  return [
    ...worded(LIMITS, (!python.type && numberOrText(schema)) || schema),
    ...worded(isTime ? TIME_LIMITS : AMOUNT_LIMITS, python),
    own(TIME_DEMANDS, python.now_op),
    own(TIME_DEMANDS, python.tz_constraint),
    schema.format && !own(FORMATS, schema.format) && `Format: ${schema.format}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function worded(table, limits) {
  return Object.entries(table)
    .filter(([keyword]) => keyword in limits)
    .map(([keyword, words]) => `${words.replace("#", JSON.stringify(limits[keyword]).replaceAll('"', ""))}.`);
}

export const guidance = (schema) => [schema.description?.trim(), limitsOf(schema)].filter(Boolean).join(" ");
