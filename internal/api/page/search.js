// The API finds the names that begin with exactly the bytes given. People type less exactly, so the page tries the likely spellings too.

import { get } from "./api.js";

/** @param {string} typed */
function spellings(typed) {
  const words = typed.trim().replace(/\s+/g, " ");
  const lower = words.toLowerCase();
  const capital = (/** @type {string} */ letter) => letter.toUpperCase();
  const cases = [words, lower, lower.replace(/^./u, capital), lower.replace(/(?<![\p{L}\p{M}\p{N}])\p{L}/gu, capital), words.toUpperCase()];
  const all = [typed, ...cases.flatMap((text) => [text.normalize("NFC"), text.normalize("NFD")])];
  return [...new Set(all)].filter((text) => text !== "");
}

/**
 * findSpellings returns those spellings with which some name begins, the closest first.
 * @param {Collection} collection
 * @param {string} typed
 */
export async function findSpellings(collection, typed) {
  const candidates = spellings(typed.toWellFormed());
  /** @type {List[]} */
  const pages = await Promise.all(candidates.map((prefix) => get(`/v1/${collection}?limit=1&prefix=${encodeURIComponent(prefix)}`)));
  return candidates.filter((_, i) => pages[i]?.[collection]?.length);
}
