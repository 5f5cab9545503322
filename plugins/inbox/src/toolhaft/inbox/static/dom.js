// Everything reaches the page as text nodes. The content policy forbids every way of parsing markup.

export const $ = (id) => document.getElementById(id);

/** `h("p.hint", {id}, ...children)`. Children that are false, null or empty are left out. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  if (classes.length) element.classList.add(...classes);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export const button = (selector, label, onclick, more) => h(selector, { type: "button", onclick, ...more }, label);

// Controls, format and unassigned characters, fillers, odd spaces and the blank Braille cell; and space at either end.
const UNSEEN = /((?:(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+|^[ \n\t]+|(?<![ \n\t])[ \n\t]+$)/u;
// An element for each of very many marks would stall the page, so past this they are plain text.
const MOST_MARKS = 1000;
const SIGNS = { " ": "space", "\n": "line end", "\t": "tab" };

export const hasUnseen = (text) => UNSEEN.test(text);

/** Text from outside, with each invisible or direction-changing character replaced by a mark that names it. */
export function visible(text) {
  const parts = text.split(UNSEEN);
  if (parts.length > 2 * MOST_MARKS) {
    return h("bdi", {}, parts.map((part, index) => (index % 2 ? `⟦${namesOf(part)}⟧` : part)).join(""));
  }
  const mark = (run) => h("mark", { title: "Characters that would not be seen", dir: "ltr" }, namesOf(run));
  return h("bdi", {}, parts.map((part, index) => (index % 2 ? mark(part) : part)));
}

function namesOf(run) {
  const names = [...run.matchAll(/(.)\1*/gsu)].map(([repeats, character]) => {
    const name = SIGNS[character] ?? `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    return repeats === character ? name : `${name}×${repeats.length / character.length}`;
  });
  return names.join(" ");
}

export const sentence = (text) => visible(text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));
