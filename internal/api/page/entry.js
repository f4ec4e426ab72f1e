// How one entry of an account's history is worded.

import { accountLink } from "./address.js";
import { element, link } from "./dom.js";
import { money } from "./money.js";
import { quoted } from "./text.js";

/** @type {Record<Entry["outcome"], [words: string, tone: string]>} */
const outcomes = {
  counted: ["Counted", "good"],
  in_transit: ["In transit", "warn"],
  returned: ["Returned", "warn"],
  declined: ["Declined", "bad"],
  dead: ["Dead letter", "bad"],
};

/** @param {Found} entry */
export function outcomeBadge({ outcome, reason }) {
  const [words, tone] = outcomes[outcome];
  return element("span", { class: `badge ${tone}` }, reason ? `${words}: ${reason}` : words);
}

/** @param {string} name */
const account = (name) => link(accountLink(encodeURIComponent(name)), quoted(name));

/**
 * describe gives the id, and for a command what it asked for.
 * @param {Found} entry
 */
export function describe({ id, command, amount, requested, to, from, of }) {
  const name = id ? quoted(id) : element("span", { class: "note" }, "no id");
  if (!command) return [name];
  const request = [
    command,
    ...(requested && amount === "0" ? [" ", money(requested)] : []),
    ...(to ? [" to ", account(to)] : []),
    ...(from ? [" from ", account(from)] : []),
    ...(of ? [" of ", quoted(of)] : []),
  ];
  return [name, " ", element("span", { class: "note" }, ...request)];
}
