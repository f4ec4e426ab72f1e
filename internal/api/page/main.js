// The frame: signing in, the choice of the view, and the beat that keeps it up to date.

import { showAccount } from "./account.js";
import { here } from "./address.js";
import { Failure, get, token } from "./api.js";
import { $, input, render } from "./dom.js";
import { stopFlow } from "./flow.js";
import { showList, titles } from "./list.js";
import { showRefused } from "./refused.js";
import { setHealth, showStatus } from "./status.js";
import { moment } from "./text.js";

const beatMillis = 1000;
const statusPatienceMillis = 4000;

/** @type {{status: Status, at: Date} | undefined} */
let latest;
let previous = here();

async function refreshStatus() {
  try {
    latest = { status: await get("/v1/status", statusPatienceMillis), at: new Date() };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return showFailure(error);
  }
  $("#sign-in").hidden = true;
  $("#sign-out").hidden = !token.get();
  $("main").hidden = $("#views").hidden = false;
  $("main").classList.remove("old");
  showStatus(latest.status);
}

/** @param {Failure} failure */
function showFailure(failure) {
  const locked = failure.code === "unauthorized";
  const asksNow = locked && $("#sign-in").hidden;
  $("#sign-in").hidden = !locked;
  $("#token-refused").hidden = !token.get();
  if (asksNow) $("#token").focus();
  if (failure.code !== "no_answer") {
    latest = undefined;
    $("main").hidden = $("#views").hidden = $("#sign-out").hidden = true;
    return setHealth("Locked", "", locked ? "" : failure.message);
  }
  $("main").classList.add("old");
  if (latest) stopFlow(latest.at);
  setHealth("No answer", "bad", `${failure.message}${latest ? ` All that you see is from ${moment(latest.at)} or before.` : ""}`);
}

/** showView shows the view that the address names, and returns its element. */
function showView() {
  if (!latest) return undefined;
  const { status } = latest;
  const address = here();
  const keepsAccounts = status.collection === "accounts";
  let view = "overview";
  if (keepsAccounts && address.view === "accounts" && address.account) view = "account";
  if (address.view === "dead-letters" || (keepsAccounts && address.view === "declined")) view = "refused";
  for (const section of $("main").children) section.toggleAttribute("hidden", section.id !== view);
  $("#to-declined").hidden = !keepsAccounts;
  render($("#to-overview"), status.collection ? titles[status.collection] : "Overview");
  const tab = $(view === "refused" ? `#to-${address.view}` : "#to-overview");
  for (const other of $("#views").children) other.ariaCurrent = other === tab ? "page" : null;

  if (view === "overview") showList(status, address);
  if (view === "account") showAccount(status, address);
  if (view === "refused") showRefused(status, address);
  const subject = view === "overview" ? "" : `${$(`#${view} h2`).textContent} · `;
  document.title = `${subject}${status.group} · Bank Balance`;
  return $(`#${view}`);
}

/** follow takes the focus along to a new view or page. Back in the list, it finds the account that was open. */
function follow() {
  const [from, to] = [previous, here()];
  previous = to;
  const view = showView();
  if (!view) return;
  if (from.view !== to.view || from.account !== to.account) {
    const opener = [...view.querySelectorAll("a")].find((a) => from.account && a.hash === `#/accounts/${from.account}`);
    (opener ?? [...view.querySelectorAll("h2")].find((heading) => heading.checkVisibility()))?.focus();
    if (!opener) scrollTo(0, 0);
  } else if (!(document.activeElement instanceof HTMLInputElement) && ["after", "before"].some((p) => from.get(p) !== to.get(p))) {
    $(".paged", view).focus();
  }
}

async function beat() {
  try {
    if (document.hidden) return;
    await refreshStatus();
    showView();
  } finally {
    setTimeout(beat, beatMillis);
  }
}

$("#sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  token.set(input("#token").value.trim());
  input("#token").value = "";
  await refreshStatus();
  showView()?.querySelector("h2")?.focus();
});

$("#sign-out").addEventListener("click", () => {
  token.forget();
  location.reload(); // which also forgets all that was shown
});

// A tab in the background asks nothing, so its figures are old until the next answer.
document.addEventListener("visibilitychange", () => $("main").classList.add("old"));
addEventListener("hashchange", follow);
await beat();
