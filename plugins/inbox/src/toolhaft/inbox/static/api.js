// Calls to the inbox. A failure is an Error with the API's `kind`, or with none if the inbox did not answer.
import { parse } from "./json.js";
import { session } from "./session.js";

const DEADLINE_MS = 30_000;

/** `token` stands in for this tab's session. */
export async function call(path, { body, method = body ? "POST" : "GET", token } = {}) {
  const credential = token ?? session.credential;
  const headers = { Authorization: `Bearer ${credential}`, "Content-Type": "application/json" };
  if (token === undefined && session.reviewer) headers["Toolhaft-Reviewer"] = encodeURIComponent(session.reviewer.name);
  const { response, text } = await exchange(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
  if (response.ok) return parse(text);
  const isOurs = response.headers.get("Content-Type") === "application/json";
  const error = Object.assign(
    new Error(`the inbox answered with error ${response.status}`),
    isOurs && parse(text).error,
  );
  const isRefused = ["unauthorized", "reviewer_changed"].includes(error.kind);
  if (isRefused && credential === session.credential) session.end(error.message);
  throw error;
}

async function exchange(url, options) {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), DEADLINE_MS);
  try {
    const response = await fetch(url, { ...options, signal: deadline.signal });
    return { response, text: await response.text() };
  } catch {
    throw new Error(deadline.signal.aborted ? "the inbox did not answer in time" : "the inbox cannot be reached");
  } finally {
    clearTimeout(timer);
  }
}

/** A query string. A list repeats its name, and an empty value is left out. */
export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, given]) => [given].flat().map((value) => [name, value]));
  return new URLSearchParams(pairs.filter(([, value]) => value));
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
