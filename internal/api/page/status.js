// The job's health: the header, the tiles and the instances.

import { $, element, note, render } from "./dom.js";
import { showFlow } from "./flow.js";
import { grouped } from "./text.js";

/** @type {Map<string, number>} the most that each restore has had left, by instance and task */
let mostRemaining = new Map();

/**
 * @param {string} health
 * @param {string} tone
 * @param {string} trouble a sentence that stays in sight, if any
 */
export function setHealth(health, tone, trouble = "") {
  render($("#health"), health);
  $("#health").className = `badge ${tone}`;
  render($("#trouble"), trouble);
}

/** @param {Status} status */
export function showStatus(status) {
  render($("#job"), `${status.inputs.join(" + ")} → ${status.job} → ${status.output}`);
  setHealth(...judge(status));
  const working = status.instances.filter((instance) => !instance.kafka_error);
  const running = new Set(working.flatMap(({ tasks }) => tasks.filter(({ state }) => state === "running").map(({ task }) => task)));
  // Only a running task knows its lag and its dead letters.
  const allRun = status.ready && running.size === status.tasks;
  const rate = showFlow(status, allRun);
  render($("#rate"), rate === undefined ? "Unknown" : grouped(Math.round(rate)));
  render($("#lag"), atLeast(status.lag, allRun));
  render($("#dead-letters"), atLeast(status.dead_letters, allRun));
  $("#dead-letters").classList.toggle("warn", status.dead_letters > 0);
  render($("#running"), status.tasks ? `${running.size} of ${status.tasks}` : "None");
  showInstances(status.instances);
}

/** @type {(figure: number, isAll: boolean) => string} */
function atLeast(figure, isAll) {
  if (isAll) return grouped(figure);
  return figure > 0 ? `≥ ${grouped(figure)}` : "Unknown";
}

/** @type {(status: Status) => [health: string, tone: string, trouble?: string]} */
function judge({ instances, ready }) {
  const tasks = instances.flatMap((instance) => instance.tasks);
  const cutOff = instances.filter((instance) => instance.kafka_error).map((instance) => instance.address);
  if (cutOff.length > 0) {
    return ["No Kafka", "bad", `Kafka cannot be reached from ${cutOff.join(", ")}. New records are not counted there until it is back.`];
  }
  if (instances.some((instance) => instance.error)) return ["Instance down", "bad"];
  const stalled = tasks.find((task) => task.stalled);
  if (stalled) return ["Stalled", "bad", `Task ${stalled.task} makes no progress, so figures may lack new records: ${stalled.stalled}.`];
  if (tasks.some((task) => task.state === "restoring")) return ["Restoring", "warn"];
  if (!ready) return ["Waiting for Kafka", "warn"];
  if (tasks.some(isBlocked)) return ["Blocked", "warn"];
  return ["Running", "good"];
}

/** @param {Task} task */
const isBlocked = (task) => task.lags.some((lag) => lag.blocked);

/** @type {(instance: Instance) => [state: string, tone: string]} */
function judgeInstance(instance) {
  if (instance.error) return ["No answer", "bad"];
  if (instance.kafka_error) return ["No Kafka", "bad"];
  return instance.ready ? ["Ready", "good"] : ["Not ready", "warn"];
}

/** @param {Instance[]} instances */
function showInstances(instances) {
  const known = mostRemaining;
  mostRemaining = new Map();
  const items = instances.map((instance) => {
    const [state, tone] = judgeInstance(instance);
    const chips = instance.tasks.map((task) =>
      instance.kafka_error
        ? chip("waiting", `Task ${task.task} waits for Kafka`)
        : taskChip(task, `${instance.instance}/${task.task}`, known),
    );
    return element(
      "li",
      {},
      element("div", { class: "heading" }, element("strong", {}, instance.address), element("span", { class: `badge ${tone}` }, state)),
      chips.length > 0 ? element("ul", { class: "tasks" }, ...chips) : note("No tasks."),
      element("p", { class: "notice" }, instance.error ?? instance.kafka_error),
    );
  });
  render($("#instances"), ...items);
}

/** @type {(state: string, text: string) => HTMLElement} */
const chip = (state, text) => element("li", { class: `task ${state}` }, text);

/** @type {(task: Task, key: string, known: Map<string, number>) => HTMLElement} */
function taskChip(task, key, known) {
  const lag = task.lags.reduce((total, { records }) => total + records, 0);
  const state = (task.stalled && "stalled") || (isBlocked(task) && "blocked") || task.state;
  const item = chip(state, `Task ${task.task} ${state}`);
  if (state === "blocked") item.append(" by an open transaction");
  if (lag > 0) item.append(`, lag ${grouped(lag)}`);
  if (task.remaining > 0 && task.state !== "running") {
    const most = Math.max(known.get(key) ?? 0, task.remaining);
    mostRemaining.set(key, most);
    const bar = element("progress", { max: most, value: most - task.remaining, "aria-label": `Restore of task ${task.task}` });
    item.append(`, ${grouped(task.remaining)} to go`, bar);
  }
  return item;
}
