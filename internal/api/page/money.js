// Exact amounts: their arithmetic, and how they are shown.

import { element } from "./dom.js";
import { grouped } from "./text.js";

const mostDecimals = 18;
/** More would push a phone's columns out of view. */
const mostAlignedOnPhones = 4;
const longestAtFullSize = 22;

/**
 * units reads an amount as a whole count of its smallest parts.
 * @param {Amount} amount
 */
export function units(amount) {
  const [whole = "", fraction = ""] = amount.split(".");
  return BigInt(whole + fraction.padEnd(mostDecimals, "0"));
}

/** @param {bigint} count of smallest parts */
function fromUnits(count) {
  const digits = String(count < 0n ? -count : count).padStart(mostDecimals + 1, "0");
  const text = `${digits.slice(0, -mostDecimals)}.${digits.slice(-mostDecimals)}`.replace(/\.?0*$/, "");
  return count < 0n ? `-${text}` : text;
}

/** @param {Amount[]} amounts */
export const sum = (amounts) => fromUnits(amounts.reduce((total, amount) => total + units(amount), 0n));

/** @type {(a: Amount, b: Amount) => Amount} */
export const minus = (a, b) => fromUnits(units(a) - units(b));

/** @param {Amount[]} amounts */
export const largest = (amounts) => amounts.reduce((a, b) => (units(b) > units(a) ? b : a), amounts[0] ?? "0");

/** @param {Amount[]} amounts */
export const smallest = (amounts) => amounts.reduce((a, b) => (units(b) < units(a) ? b : a), amounts[0] ?? "0");

/**
 * percent is the part's share of the whole, for drawing.
 * @type {(part: Amount, whole: Amount) => number}
 */
export const percent = (part, whole) => Number((units(part) * 10_000n) / (units(whole) || 1n)) / 100;

/** @param {Amount} amount */
const decimals = (amount) => amount.split(".")[1]?.length ?? 0;

/**
 * alignedWith returns a function that shows amounts with their points under one another.
 * If any has decimals, all get two at least. Room for further ones is left blank.
 * @param {Amount[]} column
 */
export function alignedWith(column) {
  const most = column.reduce((n, amount) => Math.max(n, decimals(amount)), 0);
  return (/** @type {Amount} */ amount) => {
    const own = most === 0 ? 0 : Math.max(decimals(amount), 2);
    const [whole, fraction = ""] = amount.split(".");
    const text = grouped(own ? `${whole}.${fraction.padEnd(own, "0")}` : amount);
    const blank = (/** @type {number} */ width) => "0".repeat(Math.max(width - own, 0));
    const attributes = {
      class: text.length > longestAtFullSize ? "amount long" : "amount",
      "data-blank": blank(most),
      "data-blank-on-phones": blank(Math.min(most, mostAlignedOnPhones)),
    };
    return element("span", attributes, text);
  };
}

/** @param {Amount} amount */
export const money = (amount) => alignedWith([amount])(amount);

/**
 * @template R
 * @param {string} heading
 * @param {R[]} rows
 * @param {(row: R) => Amount | undefined} amountOf
 * @returns {import("./dom.js").Column<R>}
 */
export function moneyColumn(heading, rows, amountOf) {
  const show = alignedWith(rows.flatMap((row) => amountOf(row) ?? []));
  const cell = (/** @type {R} */ row) => {
    const amount = amountOf(row);
    return amount && show(amount);
  };
  return { heading, kind: "money", cell };
}
