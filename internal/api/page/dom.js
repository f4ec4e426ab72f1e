// Helpers for the document. Whatever comes from the server is set as text, never as markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * $ returns an element that index.html is known to have.
 * @param {string} selector
 * @param {ParentNode} root
 */
export function $(selector, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** @param {string} selector */
export const input = (selector) => /** @type {HTMLInputElement} */ ($(selector));

/**
 * @template {Element} E
 * @param {E} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => HTMLElement} */
export const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Child[]} children */
export const note = (...children) => element("p", { class: "note" }, ...children);

/** @type {(href: string, ...children: Child[]) => HTMLElement} */
export const link = (href, ...children) => element("a", { href }, ...children);

/**
 * render gives root these children. It changes only what differs, so that the focus and a selection survive a refresh.
 * @param {Element} root
 * @param {Child[]} children
 */
export function render(root, ...children) {
  updateChildren(root, element("div", {}, ...children));
}

/** @type {(old: Element, fresh: Element) => void} */
function updateChildren(old, fresh) {
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  for (const extra of olds.slice(freshes.length)) extra.remove();
  freshes.forEach((child, i) => {
    const before = olds[i];
    if (!before) old.append(child);
    else if (!before.isEqualNode(child)) update(before, child);
  });
}

/** @type {(old: ChildNode, fresh: ChildNode) => void} */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName)) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  updateChildren(old, fresh);
}

/**
 * A column's kind says how it gives way on a narrow screen: a "lead" may take a line of its own,
 * a "minor" one is left out, and "money" is never broken.
 * @template R
 * @typedef {{heading: string, kind: string, cell: (row: R) => Child}} Column
 */

/**
 * @template R
 * @param {(Column<R> | false)[]} wanted
 * @param {R[]} rows
 * @param {(row: R) => string} [classOf]
 */
export function table(wanted, rows, classOf) {
  const columns = wanted.filter((column) => column !== false);
  const headings = columns.map((column) => element("th", { class: column.kind, scope: "col" }, column.heading));
  const body = rows.map((row) =>
    element("tr", { class: classOf?.(row) ?? "" }, ...columns.map((column) => element("td", { class: column.kind }, column.cell(row)))),
  );
  return element(
    "div",
    { class: "table" },
    element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...body)),
  );
}

/**
 * pager returns the links to a list's first and next page, where there are such.
 * @param {[text: string, href: string | false][]} links
 */
export function pager(...links) {
  const shown = links.map(([text, href]) => href && element("a", { href, class: "button" }, text));
  return shown.some(Boolean) && element("nav", { class: "controls", "aria-label": "Pages" }, ...shown);
}

/**
 * facts lists terms with their values, and leaves out those without one.
 * @param {[term: string, value: Child][]} pairs
 */
export function facts(...pairs) {
  const items = pairs.map(([term, value]) => value && element("div", {}, element("dt", {}, term), element("dd", {}, value)));
  return element("dl", { class: "facts" }, ...items);
}
