// The list of accounts, or of counts or sums, with its search and pages.

import { accountLink, here } from "./address.js";
import { get, spelling } from "./api.js";
import { $, element, input, link, note, pager, render, table } from "./dom.js";
import { moneyColumn } from "./money.js";
import { Panel } from "./panel.js";
import { findSpellings } from "./search.js";
import { grouped, quoted, utc } from "./text.js";

/** @typedef {import("./address.js").Address} Address */

export const titles = { accounts: "Accounts", counts: "Counts", sums: "Sums" };

const pageSize = 100;
const typingPauseMillis = 200;
const panel = new Panel("#list");
/** @type {number | undefined} */
let typing;
/** The spellings of the last search that found any. They are not looked for again at each refresh. */
let found = { search: "", spellings: [""] };

/** @type {(status: Status, address: Address) => void} */
export function showList({ collection }, address) {
  $("#list").hidden = !collection;
  if (!collection) return;
  render($("#list h2"), titles[collection]);
  if (typing === undefined && input("#search").value !== address.get("search")) input("#search").value = address.get("search");
  panel.show(`${collection} ${address.query}`, () => load(collection, address));
}

/** @type {(collection: Collection, address: Address) => Promise<import("./panel.js").Drawing>} */
async function load(collection, address) {
  const [search, after] = [address.get("search"), address.get("after")];
  const spellings = found.search === search ? found.spellings : search ? await findSpellings(collection, search) : [""];
  const [prefix, ...others] = spellings;
  if (prefix === undefined) return { children: [nothingFound(search)] };
  found = { search, spellings };

  /** @type {List} */
  const page = await get(`/v1/${collection}?limit=${pageSize}&prefix=${encodeURIComponent(prefix)}&after=${after}`);
  const last = page[collection]?.at(-1);
  if (!last) {
    if (search) found = { search: "", spellings: [""] };
    if (after && here().get("after") === after) location.replace(address.with({ after: "" })); // the job has fewer rows than it had
    return { children: [search ? nothingFound(search) : element("p", { class: "empty" }, "Nothing has been counted yet.")], answer: page };
  }
  const alternatives = others.flatMap((other) => [" ", link(address.with({ search: other, after: "" }), "“", quoted(other), "”")]);
  const children = [
    element(
      "p",
      { class: "note", id: "spellings" },
      ...(prefix === search ? [] : ["Nothing begins exactly as you typed. These begin with “", quoted(prefix), "”. "]),
      ...(others.length > 0 ? ["Others begin with", ...alternatives] : []),
    ),
    page.accounts ? accountTable(page.accounts) : keyTable(page[collection] ?? [], collection),
    pager(
      ["First page", after !== "" && address.with({ after: "" })],
      ["Next page", !!page.next && address.with({ after: spelling(last) })],
    ),
  ];
  return { children, answer: page };
}

/** @param {string} search */
const nothingFound = (search) =>
  element(
    "div",
    { class: "empty" },
    element("p", {}, "Nothing begins with “", quoted(search), "”."),
    note("The search goes by how a name begins. It has tried small letters, capitals, and a capital for each word."),
    note("Accents count, and so does a capital within a word, as in McKay. Try fewer letters."),
  );

/** @param {Account[]} accounts */
const accountTable = (accounts) =>
  table(
    [
      { heading: "Account", kind: "lead name", cell: (row) => link(accountLink(spelling(row)), quoted(row.name)) },
      moneyColumn("Balance", accounts, (row) => row.balance),
      accounts.some((row) => row.currency) && { heading: "", kind: "currency", cell: (row) => row.currency && quoted(row.currency) },
      { heading: "Count", kind: "minor number", cell: (row) => grouped(row.count) },
      { heading: "Latest (UTC)", kind: "minor time", cell: (row) => utc(row.time) },
    ],
    accounts,
  );

/** @type {(rows: Row[], collection: Collection) => HTMLElement} */
const keyTable = (rows, collection) =>
  table(
    [
      { heading: "Key", kind: "lead name", cell: (row) => quoted(row.key ?? "") },
      moneyColumn(collection === "sums" ? "Sum" : "Count", rows, (row) => row.sum ?? String(row.count)),
    ],
    rows,
  );

// A search is one step for Back, however many letters it has.
$("#search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    typing = undefined;
    if (!$("#search").checkVisibility()) return;
    const target = here().with({ search: input("#search").value, after: "" });
    if (here().get("search")) location.replace(target);
    else location.assign(target);
  }, typingPauseMillis);
});
