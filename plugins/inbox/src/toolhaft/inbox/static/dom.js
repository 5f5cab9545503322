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

/** Writes only what is new, so that a screen reader does not say it again. */
export function say(element, words) {
  if (element.textContent !== words) element.textContent = words;
}

export const button = (selector, label, onclick, more) => h(selector, { type: "button", onclick, ...more }, label);
export const section = (title, ...children) => h("section", {}, h("h3", { tabIndex: -1 }, title), children);
export const badge = (words, tone) => h(`span.badge.${tone}`, {}, words);
export const joined = (parts, between) => parts.filter(Boolean).map((part, index) => [index > 0 && between, part]);

/** Named values in a row. Those with no value are left out. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.facts",
    {},
    given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}
