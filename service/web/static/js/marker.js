// Marks a search's words in text that is on the page.
//
// This only approximates the index's matching. The words that a result highlighted are marked as well, so the
// match that brought the reader here always shows.

import { h } from "./dom.js";

const MOST_TERMS = 48;
const MOST_WORDS_IN_TERM = 12;
const MOST_CANDIDATES = 5000;
const LONGEST_FOLDED = 100_000;
const PASSAGE_LENGTH = 240;
const ENDING = /(?<=[a-z]{3})(?:ies|ied|ing|ed|es|e|s|y)$/;
const ANY_ENDING = "(?:ies|ied|ing|ed|es|e|s|y)?";
// In TimeoutError, the E looks like an ending of "timeout" but starts the next word.
const FALSE_ENDING = /(?<=[a-z])(?:I(?:es|ed|ng)|E[ds]?|S|Y)$/;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]/u;
const WORDS = /[\p{L}\p{M}\p{N}]+|\p{Extended_Pictographic}/gu;
// It shares no character with a word, or matching could backtrack exponentially.
const GAP = "[^\\p{L}\\p{M}\\p{N}\\p{Extended_Pictographic}]{0,8}";
const TERMS = /["“”]([^"“”]+)["“”]|\S+/g;
const COMMON = new Set(
  "a an and are as at be by can did do does for from how i in is it my of on or that the this to was we what when where which who why with you".split(
    " ",
  ),
);

/** Drops accents and character width without moving any offset. */
function folded(text) {
  return text.replace(/[\u00c0-\u04ff\u1e00-\u1fff\uff01-\uff9d]/g, (character) => {
    const plain = character.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
    return plain.length === 1 ? plain : character;
  });
}

/** A term is its words in order. They hold only letters, digits and emoji, so nothing needs escaping. */
function pattern(term, { inflected }) {
  const words = folded(term).toLowerCase().match(WORDS)?.slice(0, MOST_WORDS_IN_TERM);
  if (!words) return null;
  const last = words.pop();
  let tail = last;
  if (term.endsWith("*")) tail += "\\p{L}{0,40}";
  else if (inflected && /[a-z]{3}$/.test(last)) tail = last.replace(ENDING, "") + ANY_ENDING;
  return [...words, tail].join(GAP);
}

/** Whether a word may start or end between two characters, as it does inside camelCase or next to a digit. */
function isBoundary(before = "", after = "") {
  const pair = before + after;
  return !/^(?:\p{L}{2}|\p{N}{2})$/u.test(pair) || UNSPACED.test(pair) || /\p{Ll}\p{Lu}/u.test(pair);
}

export class Marker {
  #pattern = null;

  constructor(query = "", highlighted = []) {
    const terms = [...query.matchAll(TERMS)].map(([term, phrase]) => phrase ?? term);
    const telling = terms.length > 3 ? terms.filter((term) => !COMMON.has(term.toLowerCase())) : terms;
    const patterns = [
      ...highlighted.map((word) => pattern(word, { inflected: false })),
      ...telling.map((term) => pattern(term, { inflected: true })),
    ];
    const distinct = [...new Set(patterns.filter(Boolean))].slice(0, MOST_TERMS);
    if (distinct.length) this.#pattern = new RegExp(distinct.sort((a, b) => b.length - a.length).join("|"), "giu");
  }

  /** Where in a text the most different words are close together, or 0. */
  bestOffset(text) {
    return densest(this.#find(text))?.start ?? 0;
  }

  /** Marks the words in an element, across the elements inside it. The mark at the best passage gets the class `best`. */
  mark(element) {
    if (!this.#pattern) return;
    const matches = this.#find(element.textContent);
    const best = densest(matches);
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (matches.length && walker.nextNode()) nodes.push(walker.currentNode);
    let offset = 0;
    let next = 0;
    for (const node of nodes) {
      const text = node.data;
      const pieces = [];
      let done = 0;
      for (; next < matches.length && matches[next].start < offset + text.length; next++) {
        const match = matches[next];
        const start = Math.max(match.start - offset, 0);
        const kind = match.start < offset ? "continued" : match === best && "best";
        pieces.push(text.slice(done, start), h("mark", { class: kind }, text.slice(start, match.end - offset)));
        done = match.end - offset;
        if (done > text.length) break;
      }
      if (pieces.length) node.replaceWith(...pieces, text.slice(done));
      offset += text.length;
    }
  }

  #find(original) {
    if (!this.#pattern) return [];
    const text = original.length <= LONGEST_FOLDED ? folded(original) : original;
    const matches = [];
    let candidates = 0;
    for (const { 0: found, index: start } of text.matchAll(this.#pattern)) {
      const word = found.replace(FALSE_ENDING, "");
      const end = start + word.length;
      if (isBoundary(text[start - 1], text[start]) && isBoundary(text[end - 1], text[end])) {
        matches.push({ start, end, word: word.toLowerCase() });
      }
      if (++candidates === MOST_CANDIDATES) break;
    }
    return matches;
  }
}

function densest(matches) {
  let best = null;
  let most = 0;
  let end = 0;
  matches.forEach((match, index) => {
    while (matches[end]?.start < match.start + PASSAGE_LENGTH) end++;
    const variety = new Set(matches.slice(index, end).map(({ word }) => word)).size;
    if (variety > most) [best, most] = [match, variety];
  });
  return best;
}
