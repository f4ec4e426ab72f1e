// Downloads of an account's figures, for a spreadsheet.

import { here } from "./address.js";
import { Failure } from "./api.js";
import { $, render } from "./dom.js";
import { grouped } from "./text.js";

/** The rows of one sheet. A browser also has to hold them all. */
const mostRows = 1_000_000;
const figures = new Set(["amount", "balance", "count", "in", "out", "requested"]);

/** @typedef {Record<string, string | number | boolean | undefined>} Cells by heading */

/**
 * cell puts an apostrophe before other people's text that a spreadsheet would run as a formula.
 * @type {(heading: string, value: Cells[string]) => string}
 */
function cell(heading, value = "") {
  if (figures.has(heading) || value === "") return String(value);
  const text = String(value).replace(/^(?=\s*[=+\-@＝＋－＠]|['\t\r\n])/, "'");
  return `"${text.replaceAll('"', '""')}"`;
}

/**
 * offerDownload makes the section's button save all the pages as one file. If a page fails, nothing is saved.
 * @param {HTMLElement} section
 * @param {string} kind for the file's name
 * @param {string[]} headings
 * @param {(account: string) => AsyncIterable<Cells[]>} pages
 */
export function offerDownload(section, kind, headings, pages) {
  const [button, progress] = [$(".download", section), $(".progress", section)];
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const { account } = here();
    const parts = [`\ufeff${headings.join(",")}\r\n`]; // Excel takes a file as UTF-8 only by this mark
    let rows = 0;
    try {
      for await (const page of pages(account)) {
        rows += page.length;
        if (rows > mostRows) throw new Failure("too_long", `there are over ${grouped(mostRows)} rows; the API serves them all`);
        parts.push(page.map((row) => `${headings.map((heading) => cell(heading, row[heading])).join(",")}\r\n`).join(""));
        render(progress, `${grouped(rows)} rows so far`);
      }
      save(new Blob(parts, { type: "text/csv" }), `${account.slice(0, 100)}-${kind}.csv`);
      render(progress);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      render(progress, `Nothing was saved. ${error.message}`);
    } finally {
      button.ariaBusy = null;
    }
  });
  addEventListener("hashchange", () => render(progress));
}

/** @type {(content: Blob, name: string) => void} */
function save(content, name) {
  const keptMillis = 60_000;
  const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), keptMillis);
}
