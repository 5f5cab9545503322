// Times as "in 3 hours", by the server's clock.
import { h } from "./dom.js";
import { toNumber } from "./json.js";
import { counted } from "./text.js";

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const SOON_SECONDS = 900;
const relative = new Intl.RelativeTimeFormat("en");
let skew = 0;

export function setClock(now) {
  skew = toNumber(now) - Date.now() / 1000;
}

export function time(seconds) {
  const date = new Date(toNumber(seconds) * 1000);
  return tick(h("time", { dateTime: date.toISOString(), title: date.toLocaleString() }));
}

function tick(element) {
  const ahead = Date.parse(element.dateTime) / 1000 - (Date.now() / 1000 + skew);
  const [unit, length] = UNITS.find(([, length]) => Math.abs(ahead) >= length) ?? [];
  const moment = ahead > 2 ? "in under a minute" : "just now";
  element.textContent = unit ? relative.format(Math.round(ahead / length), unit) : moment;
  element.classList.toggle("soon", ahead > 2 && ahead < SOON_SECONDS);
  return element;
}

setInterval(() => document.querySelectorAll("time").forEach(tick), 10_000);

/** A length of time, exactly: "1 hour 30 minutes". */
export function duration(seconds) {
  let left = toNumber(seconds);
  const parts = [...UNITS, ["second", 1]].map(([unit, length]) => {
    const whole = Math.floor(left / length);
    left -= whole * length;
    return whole && counted(whole, unit);
  });
  return parts.filter(Boolean).join(" ") || `${Math.round(left * 1000)}\u00a0ms`;
}
