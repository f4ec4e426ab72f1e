// An account's statement: its figures, and the two questions that support asks of it.

import { here } from "./address.js";
import { accountPath, Failure, get } from "./api.js";
import { $, element, facts, input, note, render } from "./dom.js";
import { describe, outcomeBadge } from "./entry.js";
import { showHistory } from "./history.js";
import { minus, money } from "./money.js";
import { Panel } from "./panel.js";
import { adviceFor } from "./reasons.js";
import { showSpans } from "./spans.js";
import { counted, grouped, quoted, utc } from "./text.js";

/** @typedef {import("./panel.js").Drawing} Drawing */

const summary = new Panel("#summary");

/** Each question has a form and a panel, and its answer is asked for by the parameter of its name. */
const questions = [
  { name: "id", panel: new Panel("#find-id"), load: loadPayment, asked: "" },
  { name: "at", panel: new Panel("#find-at", 10_000), load: loadBalanceAt, asked: "" },
];

/** @type {(status: Status, address: import("./address.js").Address) => void} */
export function showAccount(status, address) {
  const { account } = address;
  render($("#account h2"), quoted(nameOf(account)));
  summary.show(account, () => loadSummary(account));
  for (const question of questions) {
    const text = address.get(question.name);
    const asked = `${account} ${text}`;
    if (asked !== question.asked) input(`#${question.name}`).value = text;
    question.asked = asked;
    if (text) question.panel.show(asked, () => question.load(account, text));
    else question.panel.clear();
  }
  showHistory(address);
  showSpans(status, address);
}

/** @param {string} account percent-encoded. Bytes that are not UTF-8 become U+FFFD. */
const nameOf = (account) => new URLSearchParams(`name=${account}`).get("name") ?? "";

/**
 * rewording gives one kind of failure the page's own words.
 * @type {(code: string, cause: string) => (error: unknown) => never}
 */
const rewording = (code, cause) => (error) => {
  throw error instanceof Failure && error.code === code ? new Failure(code, cause) : error;
};

/** @type {(amount: Amount, currency?: string) => HTMLElement} */
const figure = (amount, currency) =>
  element("p", { class: "figure" }, money(amount), " ", currency && element("span", { class: "note" }, quoted(currency)));

/** @type {(account: string) => Promise<Drawing>} */
async function loadSummary(account) {
  /** @type {[Account, Ownership]} */
  const [row, { partition, owner, standbys }] = await Promise.all([get(accountPath(account)), get(accountPath(account, "/owner"))]).catch(
    rewording("not_found", "there is no such account: nothing has been counted under this name"),
  );
  const children = [
    figure(row.balance, row.currency),
    facts(
      ["Available", money(minus(row.balance, row.held ?? "0"))],
      ["Held", money(row.held ?? "0")],
      ["Floor", row.floor && money(row.floor)],
      ["Transactions", grouped(row.count)],
      ["Latest (UTC)", utc(row.time)],
    ),
    note(`Kept by task ${partition} on ${owner}${standbys.length > 0 ? `, with a standby on ${standbys.join(", ")}` : ""}.`),
  ];
  return { children, answer: row };
}

/** @type {(account: string, id: string) => Promise<Drawing>} */
async function loadPayment(account, id) {
  const find = (/** @type {string} */ text) => get(accountPath(account, "/transactions/-", { id: text }));
  const unknown = "this account has no payment with this id; it may not have arrived yet, or be among the dead letters";
  /** @type {Found} */
  const entry = await find(id)
    .catch((error) => (id.trim() && id.trim() !== id ? find(id.trim()) : Promise.reject(error))) // as when it was pasted
    .catch(rewording("not_found", unknown));
  const amount = entry.requested ?? entry.amount;
  const children = [
    element("p", { class: "heading" }, element("span", {}, ...describe(entry)), outcomeBadge(entry)),
    entry.reason && note(adviceFor(entry.reason)),
    facts(
      ["Amount", amount && money(amount)],
      ["Time (UTC)", entry.time && utc(entry.time)],
      [entry.outcome === "declined" ? "Balance then" : "Balance after it", entry.balance && money(entry.balance)],
    ),
  ];
  return { children };
}

/** @type {(account: string, at: string) => Promise<Drawing>} */
async function loadBalanceAt(account, at) {
  /** @type {BalanceAt} */
  const then = await get(accountPath(account, "", { at: at.trim() })).catch(
    rewording("bad_request", "give a date or a time from 1970 on, such as 2024-05-01 or 2024-05-01 14:30:00"),
  );
  const children = [
    figure(then.balance, then.currency),
    note(`The sum of ${counted(then.count, "transaction")} dated before ${utc(then.at)} UTC.`),
  ];
  return { children, answer: then };
}

for (const { name } of questions) {
  $(`#find-${name} form`).addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(here().with({ [name]: input(`#${name}`).value }));
  });
}
