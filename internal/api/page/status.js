// The header, the tiles, the charts of throughput and lag, and the instances.

import { $, element, grouped, setText, shape } from "./view.js";

const historyMillis = 120_000;
const shortestChartMillis = 10_000;

let samples = [];
let before; // the last status: when it came, and each instance's count of records
let mostRemaining = new Map(); // by instance and task, for as long as a restore lasts

export function showStatus(status) {
  const tasks = status.instances.flatMap((instance) => instance.tasks);
  const running = new Set(tasks.filter((task) => task.state === "running").map((task) => task.task)).size;
  setText($("#job"), `${status.inputs.join(" + ")} → ${status.job} → ${status.output}`);
  document.title = `${status.group} · Bank Balance`;
  const [health, tone] = judge(status, tasks);
  setText($("#health"), health);
  $("#health").className = `badge ${tone}`;

  addSample(status);
  const { rate } = samples.at(-1) ?? {};
  setText($("#rate"), rate === undefined ? "–" : grouped(Math.round(rate)));
  // Tasks that are not running know no lag.
  setText($("#lag"), status.ready ? grouped(status.lag) : status.lag === "0" ? "–" : `≥ ${grouped(status.lag)}`);
  setText($("#dead-letters"), grouped(status.dead_letters));
  $("#dead-letters").className = status.dead_letters === "0" ? "" : "warn";
  setText($("#running"), `${running} of ${status.tasks}`);
  drawCharts();
  showInstances(status.instances);
}

function judge(status, tasks) {
  if (status.instances.some((instance) => instance.error)) return ["Instance down", "bad"];
  if (tasks.some((task) => task.state === "restoring")) return ["Restoring", "warn"];
  if (!status.ready) return ["Waiting for Kafka", "warn"];
  if (tasks.some(isBlocked)) return ["Blocked", "warn"];
  return ["Running", "good"];
}

const isBlocked = (task) => task.lags.some((lag) => lag.blocked);

// addSample compares each instance with itself, since counts begin anew at a restart.
function addSample(status) {
  const answering = status.instances.filter((instance) => !instance.error);
  const now = { at: performance.now(), records: new Map(answering.map((i) => [i.instance, Number(i.records)])) };
  if (before) {
    let done = 0;
    for (const [instance, records] of now.records) done += Math.max(records - (before.records.get(instance) ?? records), 0);
    samples.push({ at: now.at, rate: (done * 1000) / (now.at - before.at), lag: Number(status.lag) });
    samples = samples.filter((sample) => now.at - sample.at <= historyMillis);
  }
  before = now;
}

function drawCharts() {
  if (samples.length === 0) return;
  const length = Math.max(samples.at(-1).at - samples[0].at, shortestChartMillis);
  setText($("#flow-start"), `${Math.round(length / 1000)} s ago`);
  for (const series of ["rate", "lag"]) {
    const top = roundUp(Math.max(...samples.map((sample) => sample[series])));
    const xs = samples.map((sample) => 100 - (100 * (samples.at(-1).at - sample.at)) / length);
    const points = samples.map((sample, i) => `${xs[i]},${100 - (100 * sample[series]) / top}`).join(" ");
    setText($(`#${series}-chart .top`), grouped(top));
    $(`#${series}-chart svg`).replaceChildren(
      shape("polygon", { class: "area", points: `${xs[0]},100 ${points} 100,100` }),
      shape("polyline", { class: "curve", points }),
    );
  }
}

// roundUp returns the top of a chart's scale: 10, 20, 50, 100 and so on.
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 10)));
  return [1, 2, 5, 10].find((step) => step * power >= most) * power;
}

function showInstances(instances) {
  const known = mostRemaining;
  mostRemaining = new Map();
  const items = instances.map((instance) => {
    const [state, tone] = instance.error ? ["No answer", "bad"] : instance.ready ? ["Ready", "good"] : ["Not ready", "warn"];
    const chips = instance.tasks.map((task) => taskChip(task, `${instance.instance}/${task.task}`, known));
    return element("li", "",
      element("div", "heading", element("strong", "", instance.address), element("span", `badge ${tone}`, state)),
      chips.length ? element("ul", "tasks", ...chips) : element("p", "note", "No tasks."),
      instance.error ? element("p", "notice", instance.error) : "");
  });
  const list = $("#instances");
  if (list.textContent !== items.map((item) => item.textContent).join("")) list.replaceChildren(...items);
}

function taskChip(task, key, known) {
  const lag = task.lags.reduce((sum, { records }) => sum + Number(records), 0);
  const state = isBlocked(task) ? "blocked" : task.state;
  const chip = element("li", `task ${state}`, `Task ${task.task} ${state}`);
  const remaining = Number(task.remaining);
  if (state === "blocked") chip.append(" by an open transaction");
  if (lag > 0) chip.append(`, lag ${grouped(lag)}`);
  if (remaining > 0 && task.state !== "running") {
    const most = Math.max(known.get(key) ?? 0, remaining);
    mostRemaining.set(key, most);
    const bar = Object.assign(element("progress", ""), { max: most, value: most - remaining, ariaLabel: `Restore of task ${task.task}` });
    chip.append(`, ${grouped(remaining)} to go`, bar);
  }
  return chip;
}
