// An account's windows and sessions. Whatever the table leaves out, a line says.

import { here } from "./address.js";
import { accountPath, get } from "./api.js";
import { baseLine, chart } from "./chart.js";
import { offerDownload } from "./csv.js";
import { $, element, link, note, render, shape, table } from "./dom.js";
import { largest, money, moneyColumn, percent, sum } from "./money.js";
import { Panel } from "./panel.js";
import { counted, duration, grouped, utc } from "./text.js";

const mostLoaded = 2000;
const mostDrawn = 48;
const fewestSlots = 12;
const rowsAtFirst = 12;
const everyMillis = 3000;
const panels = { windows: new Panel("#windows", everyMillis), sessions: new Panel("#sessions", everyMillis) };

/** @type {(status: Status, address: import("./address.js").Address) => void} */
export function showSpans({ spans }, address) {
  const { window_millis: size = 0, hop_millis: hop = 0, session_gap_millis: gap = 0 } = spans ?? {};
  const every = hop < size ? `, every ${duration(hop)}` : "";
  show("windows", `Windows of ${duration(size)}${every}`, { step: hop, overlap: hop < size });
  show("sessions", `Sessions, split by ${duration(gap)} of quiet`, { step: gap, overlap: false });

  /** @type {(kind: SpanKind, title: string, layout: {step: number, overlap: boolean}) => void} */
  function show(kind, title, { step, overlap }) {
    $(`#${kind}`).hidden = step === 0;
    if (step === 0) return;
    render($(`#${kind} h3`), title);
    const showsAll = address.get(kind) === "all";
    panels[kind].show(`${address.account} ${title} ${showsAll}`, async () => {
      // The row is read first, so that a transaction which comes in between cannot look like one that is left out.
      /** @type {Account} */
      const row = await get(accountPath(address.account));
      const { page, isAll } = await loadLatest(address.account, kind, Date.parse(row.time), step);
      const loaded = page[kind] ?? [];
      const listed = showsAll ? loaded : loaded.slice(-rowsAtFirst);
      const children = [
        bars(loaded.slice(-mostDrawn)),
        listed.length > 0 && spanTable(listed, !overlap),
        note(...notListed(kind, listed.length, loaded.length, isAll)),
        note(overlap ? "These windows overlap, so a transaction is in several, and they add up to more than the balance." : ""),
        note(notKept(kind, page, isAll && !overlap ? row.count - totalCount(loaded) : undefined)),
      ];
      return { children, answer: page };
    });
  }
}

/** @param {Span[]} spans */
const totalCount = (spans) => spans.reduce((total, span) => total + span.count, 0);

/**
 * loadLatest gets all of an account's spans if they are few. Otherwise it reaches further and further back from the latest transaction.
 * @param {string} account
 * @param {SpanKind} kind
 * @param {number} latest
 * @param {number} step no two spans begin less than this apart
 */
async function loadLatest(account, kind, latest, step) {
  /** @type {(from: number) => Promise<SpanPage>} */
  const load = (from) =>
    get(accountPath(account, `/${kind}`, { limit: String(mostLoaded), from: new Date(Math.max(from, 0)).toISOString() }));
  let page = await load(0);
  if (!page.next) return { page, isAll: true };
  page = await load(latest);
  for (let reach = (mostLoaded / 4) * step; (page[kind] ?? []).length < mostDrawn && reach < 4 * latest; reach *= 4) {
    const longer = await load(latest - reach);
    if (longer.next) break;
    page = longer;
  }
  return { page, isAll: false };
}

/** @type {(kind: SpanKind, listed: number, loaded: number, isAll: boolean) => import("./dom.js").Child[]} */
function notListed(kind, listed, loaded, isAll) {
  const offer = listed < loaded && link(here().with({ [kind]: "all" }), `Show ${isAll ? "all" : "the latest"} ${grouped(loaded)}`);
  if (isAll) return offer ? [`These are the latest ${listed} of ${grouped(loaded)} ${kind}. `, offer] : [];
  return [`These are the latest ${grouped(listed)} of over ${grouped(mostLoaded)} ${kind}. The download has them all. `, offer];
}

/**
 * notKept tells of transactions that are in no span.
 * @param {SpanKind} kind
 * @param {SpanPage} page
 * @param {number | undefined} missing their count, if it is known
 */
function notKept(kind, { kept_since, whole_since }, missing) {
  if (missing !== undefined && missing <= 0) return "";
  const sentences = [
    missing && `The balance also has ${counted(missing, "transaction")} that no ${kind.slice(0, -1)} has.`,
    kept_since && `What closed before ${utc(kept_since)} UTC is past --window-retention.`,
    whole_since && `Transactions before ${utc(whole_since)} UTC may have been counted while ${kind} were off. Pale bars may lack some.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/** @type {(spans: Span[], addsUp: boolean) => HTMLElement} */
function spanTable(spans, addsUp) {
  const totalOf = (/** @type {"in" | "out" | "balance"} */ field) => sum(spans.map((span) => span[field]));
  const total = { start: "", end: "", count: totalCount(spans), in: totalOf("in"), out: totalOf("out"), balance: totalOf("balance") };
  const rows = [...spans.toReversed(), ...(addsUp && spans.length > 1 ? [total] : [])];
  return table(
    [
      { heading: "From (UTC)", kind: "lead rest time", cell: (span) => (span === total ? "Sum of these" : utc(span.start)) },
      { heading: "Count", kind: "number", cell: (span) => grouped(span.count) },
      moneyColumn("In", rows, (span) => span.in),
      moneyColumn("Out", rows, (span) => span.out),
      moneyColumn("Net", rows, (span) => span.balance),
    ],
    rows,
    (span) => (span === total ? "remark" : ""),
  );
}

/**
 * bars draws money in above the base line, and money out below it.
 * @param {Span[]} spans
 */
function bars(spans) {
  const [first, last] = [spans[0], spans.at(-1)];
  if (!first || !last) return note("There are none.");
  const [mostIn, mostOut] = [largest(spans.map((span) => span.in)), largest(spans.map((span) => span.out))];
  const height = (/** @type {Amount} */ amount) => percent(amount, sum([mostIn, mostOut]));
  const base = 100 - height(mostOut);
  const slot = 100 / spans.length;
  const width = 0.8 * Math.min(slot, 100 / fewestSlots);
  const shapes = spans.map((span, i) => {
    const x = (i + 0.5) * slot - width / 2;
    return shape(
      "g",
      { class: span.partial ? "partial" : "" },
      shape("title", {}, `${utc(span.start)} to ${utc(span.end)}: in ${grouped(span.in)}, out ${grouped(span.out)}`),
      shape("rect", { class: "in", x, width, y: base - height(span.in), height: height(span.in) }),
      shape("rect", { class: "out", x, width, y: base, height: height(span.out) }),
    );
  });
  const key = (/** @type {string} */ kind) => element("i", { class: `key ${kind}` });
  const scale = [key("in"), "in", key("out"), "out · largest ", money(largest([mostIn, mostOut]))];
  const labels = { title: spans.length === mostDrawn ? `The latest ${mostDrawn}` : "In and out", kind: "spans", scale };
  return chart({ ...labels, first: utc(first.start), last: utc(last.end) }, [...shapes, baseLine(base)]);
}

for (const kind of /** @type {SpanKind[]} */ (["windows", "sessions"])) {
  offerDownload($(`#${kind}`), kind, ["start", "end", "count", "in", "out", "balance", "partial"], async function* (account) {
    /** @type {string | null} */
    let path = accountPath(account, `/${kind}`);
    while (path) {
      /** @type {SpanPage} */
      const page = await get(path);
      yield (page[kind] ?? []).map((span) => ({ ...span }));
      path = page.next;
    }
  });
}
