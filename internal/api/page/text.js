// How numbers, times and other people's text are spelled.

import { element } from "./dom.js";

/** @param {number | string} number */
export const grouped = (number) => String(number).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Time} time */
export const utc = (time) => time.replace("T", " ").replace(/(\.\d+)?Z$/, "");

/** @param {Date} date */
export const moment = (date) => `${utc(date.toISOString())} UTC`;

/** @param {number} millis */
export function duration(millis) {
  const units = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });
  const [unit, length] = units.find(([, length]) => millis % length === 0) ?? ["ms", 1];
  return `${millis / length} ${unit}`;
}

// Joiners and variation selectors are part of ordinary words and emoji, unless they come first.
const unseen = /^[\p{Join_Control}\p{VS}]|(?![ \p{Join_Control}\p{VS}])[\p{Cc}\p{White_Space}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/**
 * revealed spells out the characters that cannot be seen.
 * @param {string} text
 */
export const revealed = (text) => text.replace(unseen, (c) => `‹U+${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`);

/**
 * visible also shows the spaces that the eye would miss in a name or an id, so that none looks like nothing.
 * @param {string} text
 */
export const visible = (text) => revealed(text).replace(/^ +| +$| {2,}/g, (spaces) => "␣".repeat(spaces.length)) || "‹empty›";

/**
 * quoted keeps other people's text, and its direction of writing, apart from the page's own.
 * @param {string} text
 */
export const quoted = (text) => element("bdi", {}, visible(text));
