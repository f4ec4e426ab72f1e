// The list of accounts, or of counts or sums, with its search and pages.

import { chosen, choose, refreshAccount } from "./account.js";
import { get, latestOnly } from "./api.js";
import { $, element, fillTable, grouped, setOrHide, setText, staleness, utc } from "./view.js";

const pageSize = 10;
const kinds = {
  accounts: {
    title: "Balances",
    headings: ["Account", "Count", "Balance", "Latest (UTC)"],
    cells: (row) => [row.name, grouped(row.count), grouped(row.balance), utc(row.time)],
  },
  counts: { title: "Counts", headings: ["Key", "Count"], cells: (row) => [row.key, grouped(row.count)] },
  sums: { title: "Sums", headings: ["Key", "Sum"], cells: (row) => [row.key, grouped(row.sum)] },
};

let status;
let rows = [];
let trail = []; // the paths of the pages after the first, up to the one shown
let next = null;

const firstPage = () => `/v1/${status.collection}?${new URLSearchParams({ prefix: $("#search").value, limit: pageSize })}`;

const load = latestOnly(() => get(trail.at(-1) ?? firstPage()), show, showFailure);

export async function refreshList(latestStatus) {
  status = latestStatus;
  setText($("#list-title"), kinds[status.collection].title);
  $("#data").hidden = false;
  await load();
  await refreshAccount(status);
}

// showFailure hides the rows, which may be those of another search.
function showFailure(error) {
  setOrHide($("#list-notice"), `Not available just now: ${error.message}.`);
  $("#list").hidden = $("#list-empty").hidden = true;
}

function show(page) {
  const { headings, cells } = kinds[status.collection];
  const ofAccounts = status.collection === "accounts";
  rows = page[status.collection];
  next = page.next;
  $("#list").hidden = rows.length === 0;
  fillTable($("#list"), headings, rows.map(cells), ofAccounts ? accountButton : undefined);
  if (ofAccounts && !chosen() && rows.length > 0) choose(rows[0]);
  markChosen();
  setOrHide($("#list-notice"), staleness(page));
  setOrHide($("#list-empty"), rows.length > 0 ? "" : $("#search").value ? "Nothing begins with that." : "Nothing has been committed yet.");
  setText($("#page"), `Page ${trail.length + 1}`);
  // A button that is truly disabled would lose the keyboard's focus.
  $("#previous").ariaDisabled = trail.length === 0;
  $("#next").ariaDisabled = !next;
}

function accountButton(i) {
  const button = element("button", "");
  button.addEventListener("click", async () => {
    choose(rows[i]);
    markChosen();
    await refreshAccount(status);
    $("#account").scrollIntoView({ block: "nearest" });
  });
  return button;
}

function markChosen() {
  $("#list").querySelectorAll("button").forEach((button, i) => {
    button.ariaPressed = rows[i].name === chosen().name && rows[i].escaped === chosen().escaped;
  });
}

function turnTo(newTrail) {
  trail = newTrail;
  next = null;
  load();
}

$("#search").addEventListener("input", () => turnTo([]));
$("#previous").addEventListener("click", () => turnTo(trail.slice(0, -1)));
$("#next").addEventListener("click", () => next && turnTo([...trail, next]));
