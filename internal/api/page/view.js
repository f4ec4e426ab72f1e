// Helpers for the document. Whatever comes from the server is set as text, never as markup.

export const $ = (selector, root = document) => root.querySelector(selector);

// setText leaves equal text alone, so that a selection survives and a screen reader does not repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setOrHide(node, text) {
  setText(node, text);
  node.hidden = !text;
}

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// fillTable changes rows in place, so that the focus stays. firstCell makes what a new row's first cell holds.
export function fillTable(table, headings, rows, firstCell = () => element("span", "")) {
  const head = table.tHead.rows[0];
  const body = table.tBodies[0];
  if (head.textContent !== headings.join("")) head.replaceChildren(...headings.map((text) => element("th", "", text)));
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach(([first, ...rest], i) => {
    const row = body.rows[i] ?? body.appendChild(element("tr", "", element("td", "", firstCell(i)), ...rest.map(() => element("td", ""))));
    setText(row.cells[0].firstChild, first);
    rest.forEach((text, j) => setText(row.cells[j + 1], text));
  });
}

// grouped puts commas in a number's text.
export const grouped = (number) => String(number).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

export const utc = (time) => time.replace("T", " ").replace(/(\.\d+)?Z$/, "");

export function duration(millis) {
  const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000], ["ms", 1]];
  const [unit, length] = units.find(([, length]) => millis % length === 0);
  return `${millis / length} ${unit}`;
}

export const staleness = (answer) =>
  answer.stale ? `Stale: from a copy whose last known commit is ${grouped(Math.round(answer.age_seconds))} s old.` : "";
