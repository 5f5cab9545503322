// The session is kept by origin. A cookie would also go to every other port of this host.
import { parse } from "./json.js";

const KEY = `toolhaft-session ${location.pathname}`;
export const hasSession = () => localStorage.getItem(KEY) !== null;

export async function call(path, { body, method = body ? "POST" : "GET", token } = {}) {
  let response, text;
  try {
    const headers = { Authorization: `Bearer ${token ?? localStorage.getItem(KEY)}`, "Content-Type": "application/json" };
    response = await fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw new Error("the inbox cannot be reached; check your connection and try again");
  }
  if (response.ok) return parse(text);
  if (response.status === 401 && token === undefined) forgetSession();
  const isOurs = response.headers.get("Content-Type") === "application/json";
  throw Object.assign(new Error(`the inbox answered with error ${response.status}`), isOurs && parse(text).error);
}

export async function signIn(token) {
  localStorage.setItem(KEY, (await call("session", { method: "POST", token: encodeURIComponent(token) })).session);
}

export async function signOut() {
  await call("session", { method: "DELETE" }).finally(forgetSession);
}

function forgetSession() {
  localStorage.removeItem(KEY);
  location.reload();
}
