// The dead letters, and the declined commands: their reasons, what to do, and the records, newest first.

import { accountLink } from "./address.js";
import { get, queryOf } from "./api.js";
import { $, element, link, note, pager, render } from "./dom.js";
import { Panel } from "./panel.js";
import { adviceFor } from "./reasons.js";
import { counted, grouped, quoted, revealed, utc, visible } from "./text.js";

const panel = new Panel("#refused", 5000);

/** @type {(status: Status, address: import("./address.js").Address) => void} */
export function showRefused(status, address) {
  const isDead = address.view === "dead-letters";
  const keepsAccounts = status.collection === "accounts";
  render($("#refused h2"), isDead ? "Dead letters" : "Declined commands");
  $("#about-dead-letters").hidden = !isDead;
  $("#about-declined").hidden = isDead;
  $("#about-resending").hidden = !keepsAccounts;
  render($("#dead-letters-command"), `balancer dead-letters --group ${status.group}`);

  const before = address.get("before");
  panel.show(`${address.view} ${before}`, async () => {
    /** @type {RefusedPage} */
    const { topic, records, next } = await get(`/v1/${address.view}?${new URLSearchParams({ before })}`);
    const older = !!next && address.with({ before: queryOf(next).get("before") ?? "" });
    const pages = pager(["Newest", before !== "" && address.with({ before: "" })], ["Older", older]);
    if (records.length === 0)
      return { children: [element("p", { class: "empty" }, before || next ? "None on this page." : `${topic} has none.`), pages] };
    const children = [
      element("h3", {}, before || next ? `Reasons of the ${counted(records.length, "record")} on this page` : "Reasons"),
      reasonList(records),
      element("h3", {}, "Records, newest first"),
      element("ul", { class: "records" }, ...records.map((record) => recordItem(record, keepsAccounts))),
      pages,
    ];
    return { children };
  });
}

/** @param {Refused[]} records */
function reasonList(records) {
  const groups = [...Map.groupBy(records, (record) => record.reason)].toSorted(([, a], [, b]) => b.length - a.length);
  const items = groups.map(([reason, { length }]) =>
    element("li", {}, element("strong", {}, grouped(length)), element("code", {}, visible(reason)), element("span", {}, adviceFor(reason))),
  );
  return element("ul", { class: "reasons" }, ...items);
}

/** @type {(record: Refused, keyIsAccount: boolean) => HTMLElement} */
function recordItem({ reason, detail, refused_at, topic, partition, offset, key, value, truncated }, keyIsAccount) {
  const owner = key && (keyIsAccount ? link(accountLink(encodeURIComponent(key)), quoted(key)) : quoted(key));
  return element(
    "li",
    {},
    element("p", {}, element("span", { class: "badge bad" }, visible(reason)), " ", owner),
    element("p", { class: "detail" }, quoted(detail)),
    element("pre", {}, value.split(/\r?\n/).map(revealed).join("\n") || visible(value), truncated && " … (cut short)"),
    note(`${utc(refused_at)} UTC · ${topic}, partition ${partition}, offset ${offset}`),
  );
}
