// JSON whose numbers keep their digits. A plain parse would round a 19-digit id, and show or send the wrong one.

export function parse(text) {
  return JSON.parse(text, (key, value, context) => {
    if (typeof value !== "number") return value;
    if (JSON.rawJSON) return String(value) === context.source ? value : JSON.rawJSON(context.source);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new Error("this browser would round a very large number here; use a newer one");
    }
    return value;
  });
}

export function typeOf(value) {
  if (value === null) return "null";
  if (JSON.isRawJSON?.(value)) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

export const toNumber = (value) => Number(JSON.stringify(value));
export const own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);
