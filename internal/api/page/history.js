// An account's history with its running balance. Its lines always add up to the balance.

import { here } from "./address.js";
import { accountPath, get, queryOf } from "./api.js";
import { baseLine, chart, curve } from "./chart.js";
import { offerDownload } from "./csv.js";
import { $, note, pager, table } from "./dom.js";
import { describe, outcomeBadge } from "./entry.js";
import { largest, minus, money, moneyColumn, percent, smallest, units } from "./money.js";
import { Panel } from "./panel.js";
import { counted, utc } from "./text.js";

/**
 * A Line is an entry, or stands for transactions that are not listed.
 * @typedef {{entry?: Entry, remark?: string, amount: Amount, balance: Amount}} Line
 */
/** @typedef {{count: number, balance: Amount}} Standing an account's figures at some point of its history */

const pageSize = 50;
const downloadPageSize = 1000;
const panel = new Panel("#history");
const opening = { count: 0, balance: "0" };

/** @param {import("./address.js").Address} address */
export function showHistory(address) {
  panel.show(`${address.account} ${address.get("before")}`, async () => {
    const before = address.get("before");
    // The row is read first, so that a transaction which comes in between cannot look like one that is not listed.
    /** @type {Account | undefined} */
    const row = before ? undefined : await get(accountPath(address.account));
    /** @type {HistoryPage} */
    const page = await get(accountPath(address.account, "/transactions", { limit: String(pageSize), ...(before && { before }) }));
    const lines = linesOf(page, row);
    const oldest = page.transactions.at(-1);
    if (page.next && oldest) {
      const { count, balance } = standingBefore(oldest);
      lines.push({ remark: `Brought forward from ${counted(count, "older transaction")}`, amount: balance, balance });
    }
    const older = !!page.next && here().with({ before: queryOf(page.next).get("before") ?? "" });
    const children = [
      balanceChart(lines),
      note(!page.complete && incomplete),
      lineTable(lines),
      pager(["Newest", before !== "" && here().with({ before: "" })], ["Older", older]),
    ];
    return { children, answer: page };
  });
}

const incomplete =
  "Not every transaction is listed. The job keeps one without an id only under --history all, and none past --history-retention. " +
  "The lines in italics stand for the rest.";

/** @type {(entry: Entry) => Standing} */
function standingBefore({ count, balance, amount, command, outcome }) {
  const raisedCount = outcome !== "declined" && outcome !== "dead" && !["hold", "release", "floor"].includes(command ?? "");
  return { count: count - (raisedCount ? 1 : 0), balance: minus(balance, amount) };
}

/**
 * linesOf lists a page, newest first, with a line wherever the balance moves by more than the entries explain.
 * @param {HistoryPage} page
 * @param {Standing | undefined} after how the account stood after this page
 */
function linesOf({ transactions, next }, after) {
  /** @type {Line[]} */
  const lines = [];
  for (const entry of transactions) {
    lines.push(...unlisted(entry, after), { entry, amount: entry.amount, balance: entry.balance });
    after = standingBefore(entry);
  }
  return next ? lines : [...lines, ...unlisted(opening, after)];
}

/** @type {(from: Standing, to: Standing | undefined) => Line[]} */
function unlisted(from, to) {
  if (!to || to.count < from.count) return [];
  const amount = minus(to.balance, from.balance);
  if (to.count > from.count)
    return [{ remark: `${counted(to.count - from.count, "transaction")} not listed`, amount, balance: to.balance }];
  return from === opening && amount !== "0" ? [{ remark: "Opening balance", amount, balance: to.balance }] : [];
}

/** @param {Line[]} lines */
function lineTable(lines) {
  const what = (/** @type {Line} */ { entry, remark }) => {
    if (!entry) return remark;
    const cell = new DocumentFragment();
    cell.append(...describe(entry), ...(entry.outcome === "counted" ? [] : [" ", outcomeBadge(entry)]));
    return cell;
  };
  return table(
    [
      { heading: "Time (UTC)", kind: "time", cell: ({ entry }) => entry && utc(entry.time) },
      { heading: "Payment", kind: "lead rest", cell: what },
      moneyColumn("Amount", lines, (line) => line.amount),
      moneyColumn("Balance", lines, (line) => line.balance),
    ],
    lines,
    (line) => (line.entry ? "" : "remark"),
  );
}

/**
 * balanceChart gives each line one step. Time would not do, since a late transaction is dated before those that were counted earlier.
 * @param {Line[]} lines
 */
function balanceChart(lines) {
  const balances = lines.map((line) => line.balance).toReversed();
  if (balances.length < 2) return note();
  const [low, high] = [smallest(balances), largest(balances)];
  // The line keeps clear of the edges, which would look like zero.
  const height = (/** @type {Amount} */ amount) => (low === high ? 50 : 15 + 0.7 * percent(minus(amount, low), minus(high, low)));
  const points = balances.flatMap((balance, i) => [i, i + 1].map((edge) => ({ x: (100 * edge) / balances.length, y: height(balance) })));
  const shapes = [curve(points)];
  if (units(low) < 0n && units(high) > 0n) shapes.push(baseLine(100 - height("0")));
  const times = lines.flatMap(({ entry }) => (entry ? [utc(entry.time)] : []));
  const labels = { title: "Balance, in the order counted", kind: "balance", first: times.at(-1) ?? "", last: times[0] ?? "" };
  return chart({ ...labels, scale: ["lowest ", money(low), " · highest ", money(high)] }, shapes);
}

const headings = ["time", "id", "amount", "balance", "currency", "outcome", "reason", "command", "requested", "to", "from", "of", "remark"];

offerDownload($("#history"), "statement", headings, async function* (account) {
  /** @type {Account} */
  const row = await get(accountPath(account));
  /** @type {Standing} */
  let after = row;
  /** @type {string | null} */
  let path = accountPath(account, "/transactions", { limit: String(downloadPageSize) });
  while (path) {
    /** @type {HistoryPage} */
    const page = await get(path);
    yield linesOf(page, after).map(({ entry, ...line }) => ({ ...entry, ...line, currency: row.currency }));
    const oldest = page.transactions.at(-1);
    after = oldest ? standingBefore(oldest) : after;
    path = page.next;
  }
});
