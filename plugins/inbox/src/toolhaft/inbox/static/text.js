// Text from users and models, shown so that none of it is hidden.
import { h } from "./dom.js";

// Controls, format and unassigned characters, fillers, odd spaces and the blank Braille cell.
const UNSEEN = /((?:(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
const UNSEEN_OR_OUTER_SPACE = new RegExp(`${UNSEEN.source.slice(0, -1)}|^[ \\n\\t]+|(?<![ \\n\\t])[ \\n\\t]+$)`, "u");
// An element for each of very many marks would stall the page, so past this they are plain text.
const MOST_MARKS = 1000;
const SIGNS = { " ": "space", "\n": "line end", "\t": "tab" };

export const hasUnseen = (text) => UNSEEN.test(text);

/** Text with a mark in place of each invisible or direction-changing character, and of space at either end. */
export const visible = (text) => text && h("bdi", {}, marked(text, UNSEEN_OR_OUTER_SPACE));

/** The same for a piece of a longer text, where space at the ends is ordinary. */
export const visiblePiece = (text) => marked(text, UNSEEN);

function marked(text, pattern) {
  // A mark on every line of an email would teach the reviewer to overlook marks.
  const parts = text.replaceAll("\r\n", "\n").split(pattern);
  if (parts.length > 2 * MOST_MARKS)
    return parts.map((part, index) => (index % 2 ? `⟦${namesOf(part)}⟧` : part)).join("");
  const mark = (run) => h("mark", { title: "Characters that would not be seen", dir: "ltr" }, namesOf(run));
  return parts.map((part, index) => (index % 2 ? mark(part) : part));
}

function namesOf(run) {
  const names = [...run.matchAll(/(.)\1*/gsu)].map(([repeats, character]) => {
    const name = SIGNS[character] ?? `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    return repeats === character ? name : `${name}×${repeats.length / character.length}`;
  });
  return names.join(" ");
}

export const sentence = (text) => visible(text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
