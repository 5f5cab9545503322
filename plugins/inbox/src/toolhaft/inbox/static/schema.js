// Reads as much of a JSON Schema as a form needs. The server does the validating.
import { own, typeOf } from "./json.js";

const LONGEST_CHAIN = 20;

/** A schema with its `$ref`s followed and "or null" taken out. `root` is the document that it is part of. */
export function resolve(schema, root) {
  let nullable = false;
  for (let hops = 0; hops < LONGEST_CHAIN && typeOf(schema) === "object"; hops++) {
    const { $ref, anyOf, oneOf, allOf, ...rest } = schema;
    const branches = anyOf ?? oneOf ?? allOf;
    const others = branches?.filter((branch) => branch.type !== "null");
    if ($ref) {
      const keys = $ref.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
      schema = { ...keys.reduce(own, root), anyOf, oneOf, allOf, ...rest };
    } else if (others?.length === 1) {
      nullable ||= branches.length > 1;
      schema = { ...others[0], ...rest };
    } else {
      const types = [schema.type ?? []].flat();
      const kinds = types.filter((type) => type !== "null");
      nullable ||= kinds.length < types.length;
      return { ...schema, nullable, type: kinds.length === 1 && !branches ? kinds[0] : undefined };
    }
  }
  return {};
}

const LIMITS = {
  minimum: "At least #", exclusiveMinimum: "More than #", maximum: "At most #", exclusiveMaximum: "Less than #",
  multipleOf: "A multiple of #", minLength: "At least # characters", maxLength: "At most # characters",
  minItems: "At least # items", maxItems: "At most # items", format: "Format: #",
};

/** The description and the limits, in words. */
export function guidance(schema) {
  const limits = Object.entries(LIMITS)
    .filter(([keyword]) => keyword in schema)
    .map(([keyword, words]) => `${words.replace("#", JSON.stringify(schema[keyword]).replaceAll('"', ""))}.`);
  return [schema.description?.trim() ?? [], limits].flat().join(" ");
}
