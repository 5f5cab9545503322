// The sign-in screen: a token, or the company's identity provider.
import { call, pause } from "./api.js";
import { $, fill } from "./dom.js";
import { session, watchOtherTabs } from "./session.js";
import { sentence } from "./text.js";

const FLOW = `toolhaft-sign-in ${location.pathname}`;
const TO_PROVIDER = "?provider";
const RETRY_MS = 3000;

const tell = (...words) => fill($("sign-in-problem"), words);
const report = (error) => tell(sentence(error.message));

/** Resolves once this tab knows who it acts as. */
export async function signIn() {
  await followProvider().catch(report);
  for (;;) {
    if (!session.credential) session.begin(await askForSession());
    try {
      session.reviewer = await call("me", { token: session.credential });
      break;
    } catch (error) {
      if (!session.credential) continue;
      fill($("starting"), sentence(error.message), " Trying again…");
      await pause(RETRY_MS);
    }
  }
  tell();
  fill($("starting"));
  $("door").hidden = $("sign-in").hidden = true;
}

export async function signOut() {
  await call("session", { method: "DELETE" }).catch(() => {}); // this tab forgets the session either way
  session.end();
  location.reload();
}

export function explainEnd(reason) {
  tell(reason && [sentence(reason), " Anything that you typed is kept."]);
}

function askForSession() {
  fill($("starting"));
  $("door").hidden = $("sign-in").hidden = false;
  $("token").focus();
  const asking = new AbortController();
  return new Promise((resolve) => {
    $("sign-in").onsubmit = (event) => {
      event.preventDefault();
      tradeToken().then(resolve, report);
    };
    $("provider").onclick = () => {
      if (!session.reviewer) return leaveForProvider().catch(report);
      // Leaving this page would lose what was typed on it.
      watchOtherTabs(resolve, asking.signal);
      open(TO_PROVIDER, "_blank", "noopener");
    };
    call("sign-in", { token: "" }).then(offerProvider, () => {}); // a token works without it
  }).finally(() => asking.abort());
}

async function tradeToken() {
  try {
    const given = await call("session", { method: "POST", token: encodeURIComponent($("token").value.trim()) });
    $("token").value = "";
    return given.session;
  } catch (error) {
    throw error.kind === "unauthorized" ? new Error("that token is wrong, revoked or expired") : error;
  }
}

function offerProvider({ oidc }) {
  fill($("provider"), oidc && `Continue with ${oidc.name}`).hidden = !oidc;
}

async function leaveForProvider() {
  const { url, flow } = await call("oidc/start", { method: "POST", token: "" });
  sessionStorage.setItem(FLOW, JSON.stringify({ flow, returnTo: location.href }));
  location.assign(url);
}

/** Takes the next step, if this page was opened on the way to the provider or back from it. */
async function followProvider() {
  const { search, pathname } = location;
  if (search === TO_PROVIDER) {
    history.replaceState(null, "", pathname);
    return leaveForProvider();
  }
  if (!new URLSearchParams(search).has("state")) return;
  const { flow, returnTo = pathname } = JSON.parse(sessionStorage.getItem(FLOW)) ?? {};
  sessionStorage.removeItem(FLOW);
  history.replaceState(null, "", returnTo);
  if (!flow) throw new Error("that sign-in was not started in this tab; start it again");
  session.begin((await call("oidc/finish", { body: { flow, query: search }, token: "" })).session);
}
