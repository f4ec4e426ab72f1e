// The charts of throughput and lag, since the page was opened.

import { chart, curve } from "./chart.js";
import { $, render } from "./dom.js";
import { grouped, moment } from "./text.js";

const historyMillis = 120_000;
const shortestChartMillis = 10_000;
/** Nothing is drawn across a longer silence. */
const longestStepMillis = 5000;

/** @typedef {{at: number, rate?: number, lag?: number}} Sample a figure that is not known is left out */

/** @type {Sample[]} */
let samples = [];
/** @type {Map<string, number>} each instance's count of records at the last sample */
let counts = new Map();

/**
 * showFlow adds the status to the charts, and returns the records a second if they are known.
 * @param {Status} status
 * @param {boolean} knowsLag
 */
export function showFlow(status, knowsLag) {
  const at = Date.now();
  const elapsed = at - (samples.at(-1)?.at ?? 0);
  const before = counts;
  counts = new Map(status.instances.filter((instance) => !instance.error).map(({ instance, records }) => [instance, records]));
  // Each instance is compared with itself, since counts begin anew at a restart.
  const done = [...counts].reduce((total, [instance, records]) => total + Math.max(records - (before.get(instance) ?? records), 0), 0);
  const sample =
    elapsed > longestStepMillis || elapsed <= 0 ? { at } : { at, rate: (done * 1000) / elapsed, lag: knowsLag ? status.lag : undefined };
  samples = [...samples.filter((old) => old.at <= at && at - old.at <= historyMillis), sample];
  draw(at, "now");
  return sample.rate;
}

/**
 * stopFlow dates the charts' end, which is no longer now.
 * @param {Date} at
 */
export const stopFlow = (at) => draw(samples.at(-1)?.at ?? 0, moment(at));

/** @type {(end: number, last: string) => void} */
function draw(end, last) {
  const length = Math.max(end - (samples[0]?.at ?? end), shortestChartMillis);
  const first = `${Math.round(length / 1000)} s ${last === "now" ? "ago" : "before"}`;
  const series = (/** @type {"rate" | "lag"} */ kind, /** @type {string} */ title) => {
    const top = roundUp(Math.max(0, ...samples.map((sample) => sample[kind] ?? 0)));
    /** @type {{x: number, y: number}[][]} */
    const runs = [[]];
    for (const { at, [kind]: figure } of samples) {
      if (figure === undefined) runs.push([]);
      else runs.at(-1)?.push({ x: 100 - (100 * (end - at)) / length, y: (100 * figure) / top });
    }
    const curves = runs.filter((run) => run.length > 0).map((run) => curve(run));
    return chart({ title, kind, scale: [grouped(top)], first, last }, curves);
  };
  render($("#flow"), series("rate", "Records a second"), series("lag", "Lag"));
}

/**
 * roundUp returns the top of a chart's scale: 10, 20, 50, 100 and so on.
 * @param {number} most
 */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 10)));
  return ([1, 2, 5].find((step) => step * power >= most) ?? 10) * power;
}
