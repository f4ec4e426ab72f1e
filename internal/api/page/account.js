// The chosen account: its owner, windows and sessions.

import { get, latestOnly } from "./api.js";
import { $, duration, fillTable, grouped, setOrHide, setText, shape, staleness, utc } from "./view.js";

const mostAsked = 500;
const mostDrawn = 48;
const fewestSlots = 12;

let account;
let lengths;

for (const kind of ["windows", "sessions"]) $(`#${kind}`).append($("#spans").content.cloneNode(true));

export const chosen = () => account;

export function choose(row) {
  account = row;
  setText($("#account-name"), row.name);
  setText($("#account-owner"), "");
  $("#windows").hidden = $("#sessions").hidden = true;
  $("#account").hidden = false;
}

export async function refreshAccount(status) {
  lengths = status.spans ?? {};
  if (account) await load();
}

// ask puts the name in the query, since a browser would resolve the names "." and ".." in a path.
function ask(route, query = "") {
  const name = account.escaped?.replace(/[+&=]/g, encodeURIComponent) ?? encodeURIComponent(account.name);
  return get(`/v1/accounts/-${route}?name=${name}${query}`);
}

// askLatest gets an account's last spans. No two of them begin less than stepMillis apart.
async function askLatest(kind, stepMillis) {
  if (!stepMillis) return undefined;
  const all = await ask(`/${kind}`, `&limit=${mostAsked}`);
  if (!all.next) return all;
  const latest = Date.parse((await ask("")).time);
  const from = new Date(Math.max(latest - mostAsked * stepMillis, 0));
  return ask(`/${kind}`, `&from=${from.toISOString()}`);
}

const load = latestOnly(
  () => Promise.all([ask("/owner"), askLatest("windows", lengths.hop_millis), askLatest("sessions", lengths.session_gap_millis)]),
  ([{ partition, owner, standbys }, windows, sessions]) => {
    setText($("#account-owner"), `Task ${partition} on ${owner}${standbys.length ? `, standby on ${standbys.join(", ")}` : ""}`);
    setOrHide($("#account-notice"), staleness(windows ?? sessions ?? {}));
    if (windows) {
      const hop = lengths.hop_millis === lengths.window_millis ? "" : `, every ${duration(lengths.hop_millis)}`;
      showSpans($("#windows"), `Windows of ${duration(lengths.window_millis)}${hop}`, windows.windows, windows.whole_since);
    }
    if (sessions) {
      showSpans($("#sessions"), `Sessions, split by ${duration(lengths.session_gap_millis)} of quiet`, sessions.sessions, sessions.whole_since);
    }
  },
  (error) => setOrHide($("#account-notice"), `Not up to date: ${error.message}.`),
);

function showSpans(root, title, all, wholeSince) {
  const spans = all.slice(-mostDrawn);
  root.hidden = false;
  setText($(".title", root), title);
  setText($(".first", root), spans.length ? utc(spans[0].start) : "None yet");
  setText($(".last", root), spans.length ? `${utc(spans.at(-1).end)} UTC` : "");
  setOrHide($(".coverage", root), wholeSince ? `Whole since ${utc(wholeSince)} UTC. Pale bars may lack earlier transactions.` : "");
  $("svg", root).ariaLabel = `${title}: money in and out. The table below has the figures.`;
  drawBars(root, spans);
  fillTable($("table", root), ["Start (UTC)", "End", "Count", "In", "Out", "Balance"],
    spans.toReversed().map((s) => [utc(s.start), utc(s.end), ...[s.count, s.in, s.out, s.balance].map(grouped)]));
}

// units reads an amount that is not negative as a whole count of its smallest parts.
function units(amount) {
  const [whole, fraction = ""] = amount.split(".");
  return BigInt(whole + fraction.padEnd(18, "0"));
}

const largest = (amounts) => amounts.reduce((a, b) => (units(b) > units(a) ? b : a), "0");

// drawBars draws money in above the base line, and money out below it.
function drawBars(root, spans) {
  const mostIn = largest(spans.map((s) => s.in));
  const mostOut = largest(spans.map((s) => s.out));
  const range = units(mostIn) + units(mostOut) || 1n;
  const height = (amount) => Number((units(amount) * 10_000n) / range) / 100;
  const base = 100 - height(mostOut);
  const slot = 100 / spans.length;
  const width = 0.8 * Math.min(slot, 100 / fewestSlots);
  setText($(".top", root), spans.length ? `· largest ${grouped(largest([mostIn, mostOut]))}` : "");
  $("svg", root).replaceChildren(...spans.map((s, i) => {
    const x = (i + 0.5) * slot - width / 2;
    return shape("g", { class: s.partial ? "partial" : "" },
      shape("title", {}, `${utc(s.start)} to ${utc(s.end)}: in ${grouped(s.in)}, out ${grouped(s.out)}`),
      shape("rect", { class: "in", x, width, y: base - height(s.in), height: height(s.in) }),
      shape("rect", { class: "out", x, width, y: base, height: height(s.out) }));
  }), shape("line", { class: "base", x1: 0, x2: 100, y1: base, y2: base }));
}
