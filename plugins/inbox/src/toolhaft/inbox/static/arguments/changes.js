// What an edit changes, as a table.
import { h } from "../dom.js";
import { counted, visible, visiblePiece } from "../text.js";
import { diff } from "./diff.js";
import { showPath, showValue } from "./values.js";

// A shorter text is read at a glance. A longer one has its changes marked, with this much shown on each side.
const GLANCE = 24;
const CONTEXT = 80;

export function showChanges(changes) {
  const head = h(
    "tr",
    {},
    ["Argument", "Asked for", "Changed to"].map((title) => h("th", { scope: "col" }, title)),
  );
  const rows = changes.map(({ path, before, after, secret }) => {
    const [asked, changed] = sides(before, after, secret);
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, showPath(path)),
      h("td.before", {}, asked),
      h("td.after", {}, changed),
    );
  });
  return h("table.changes", {}, h("thead", {}, head), h("tbody", {}, rows));
}

function sides(before, after, isSecret) {
  if (isSecret && after) return [showValue(before), [showValue(after), h("small", {}, "A new secret")]];
  const areTexts = [before, after].every((side) => side && typeof side === "string");
  if (areTexts && before.replaceAll("\r\n", "\n") === after.replaceAll("\r\n", "\n"))
    return [showValue(before), [showValue(after), h("small", {}, "With other line ends")]];
  if (!areTexts || Math.max(before.length, after.length) <= GLANCE) return [showValue(before), showValue(after)];
  const pieces = diff(before, after);
  const side = (kind, tag) =>
    h(
      "span.text",
      {},
      h(
        "bdi",
        {},
        pieces.map((each) => showPiece(each, kind, tag)),
      ),
    );
  return [side("removed", "del"), side("added", "ins")];
}

function showPiece({ kind, text }, change, tag) {
  if (kind === change) return h(tag, {}, text.trim() ? visiblePiece(text) : visible(text));
  if (kind !== "kept") return null;
  const characters = [...text];
  if (characters.length <= 3 * CONTEXT) return visiblePiece(text);
  const [start, end] = [characters.slice(0, CONTEXT), characters.slice(-CONTEXT)].map((part) =>
    visiblePiece(part.join("")),
  );
  return [start, h("span.absent", {}, ` … ${counted(characters.length - 2 * CONTEXT, "character")} unchanged … `), end];
}
