// Charts are drawn in a box of 100 by 100, which is stretched to fit.

import { element, shape } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {{title: string, kind: string, scale: Child[], first: string, last: string}} labels
 * @param {SVGElement[]} shapes
 */
export function chart({ title, kind, scale, first, last }, shapes) {
  return element(
    "figure",
    { class: kind },
    element("figcaption", {}, element("span", {}, title), element("span", { class: "note" }, ...scale)),
    shape("svg", { role: "img", "aria-label": title, viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...shapes),
    element("div", { class: "axis" }, element("span", {}, first), element("span", {}, last)),
  );
}

/**
 * curve draws a line, and shades what lies below it.
 * @param {{x: number, y: number}[]} points from the left, with y upwards
 */
export function curve(points) {
  const line = points.map(({ x, y }) => `${x},${100 - y}`).join(" ");
  const area = `${points[0]?.x},100 ${line} ${points.at(-1)?.x},100`;
  return shape("g", {}, shape("polygon", { class: "area", points: area }), shape("polyline", { class: "curve", points: line }));
}

/** @param {number} y from the top */
export const baseLine = (y) => shape("line", { class: "base", x2: 100, y1: y, y2: y });
