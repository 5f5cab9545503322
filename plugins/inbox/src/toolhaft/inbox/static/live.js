// Keeps the page up to date, and says "Live" only while the server answers.
import { call, pause } from "./api.js";
import { $, fill, say } from "./dom.js";
import { announce } from "./notices.js";
import { shownView } from "./pane.js";
import { session } from "./session.js";
import { sentence, visible } from "./text.js";
import { setClock } from "./time.js";

const BEAT_SECONDS = 3;
const PATIENCE_SECONDS = 5;
// Results, grants and runs make no event, so everything is read again this often.
const STALE_MS = 20_000;

export function showConnection(error) {
  $("connection").className = error ? "badge bad" : "badge good";
  say($("connection"), error ? "Reconnecting…" : "Live");
  fill($("outage"), error && [sentence(error.message), " What you see may be out of date."]);
}

async function promptly(answer, seconds = PATIENCE_SECONDS) {
  const timer = setTimeout(() => showConnection(new Error("the inbox is not answering")), seconds * 1000);
  return answer.finally(() => clearTimeout(timer));
}

async function nextBeat(after) {
  // A browser has six connections for a host, so tabs in the background hold none.
  if (document.hidden) await pause(BEAT_SECONDS * 1000);
  const wait = document.hidden ? 0 : BEAT_SECONDS;
  const beat = await promptly(call(`events?after=${after}&wait=${wait}&heartbeat=1`), wait + PATIENCE_SECONDS);
  setClock(beat.now);
  const arrived = beat.events.findLast(({ type }) => type === "requested");
  if (arrived) announce("New request: ", visible(arrived.request.tool));
  return beat;
}

/** Runs for as long as this session lasts. */
export async function stayLive(list) {
  const { credential } = session;
  let [beat, readAt] = [null, 0];
  while (session.credential === credential) {
    try {
      const last = beat;
      beat = await (last ? nextBeat(last.position) : promptly(call("events")));
      const hasNews =
        !last || beat.events.length > 0 || beat.unknown !== (last.unknown ?? 0) || Date.now() - readAt > STALE_MS;
      if (hasNews || list.isStale) {
        await promptly(list.refresh());
        readAt = Date.now();
      }
      const view = shownView();
      if (view?.refresh && (hasNews || view.isUnfinished)) await promptly(view.refresh());
      showConnection();
    } catch (error) {
      if (session.credential !== credential) return;
      showConnection(error);
      beat = null;
      await pause(BEAT_SECONDS * 1000);
    }
  }
}
