// Which words of a text were changed.

const WORD = /[\p{L}\p{N}\p{M}]+|\r\n|./gsu;
// The search takes time with the square of this. Past it, all between the first and last change counts as changed.
const MOST_EDITS = 1000;

/** Pieces {kind, text}. Those that are "kept" or "removed" make up `before`; "kept" and "added" make up `after`. */
export function diff(before, after) {
  const [old, fresh] = [before.match(WORD) ?? [], after.match(WORD) ?? []];
  const shorter = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === fresh[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const [removed, added] = [old, fresh].map((words) => words.slice(head, words.length - tail));
  const middle = shortestEdit(removed, added) ?? [piece("removed", removed), piece("added", added)];
  return merged([piece("kept", old.slice(0, head)), ...middle, piece("kept", old.slice(old.length - tail))]);
}

const piece = (kind, words) => ({ kind, text: words.join("") });

/** Myers's algorithm: after each edit, it keeps the path that got furthest on each diagonal. */
function shortestEdit(old, fresh) {
  const follow = (previous, kind, x, y) => {
    const from = x;
    while (x < old.length && old[x] === fresh[y]) [x, y] = [x + 1, y + 1];
    return { previous, kind, from, x, y };
  };
  let paths = [follow(null, null, 0, 0)];
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const whole = paths.find(({ x, y }) => x === old.length && y === fresh.length);
    if (whole) return piecesOf(whole, old, fresh);
    paths = Array.from({ length: paths.length + 1 }, (_, index) => {
      const [left, right] = [paths[index - 1], paths[index]];
      return !left || left.x < right?.x
        ? follow(right, "added", right.x, right.y + 1)
        : follow(left, "removed", left.x + 1, left.y);
    });
  }
}

function piecesOf(path, old, fresh) {
  const pieces = [];
  for (; path; path = path.previous) {
    const { previous, kind, from, x } = path;
    pieces.push(piece("kept", old.slice(from, x)));
    if (previous) pieces.push({ kind, text: kind === "added" ? fresh[previous.y] : old[previous.x] });
  }
  return pieces.reverse();
}

function merged(pieces) {
  const whole = [];
  for (const each of pieces.filter(({ text }) => text)) {
    if (whole.at(-1)?.kind === each.kind) whole.at(-1).text += each.text;
    else whole.push(each);
  }
  return whole;
}

/** A browser turns every line end that is typed over into "\n". This gives an edit the line ends of its original. */
export function withLineEnds(original, edit) {
  if (!original.includes("\r")) return edit;
  const LINE_END = /\r\n?|\n/g;
  const ends = original.match(LINE_END);
  let passed = 0;
  const restore = ({ kind, text }) => {
    if (kind === "added") return text.replaceAll("\n", ends[passed] ?? ends.at(-1));
    const restored = text.replaceAll("\n", () => ends[passed++]);
    return kind === "kept" ? restored : "";
  };
  return diff(original.replace(LINE_END, "\n"), edit).map(restore).join("");
}
