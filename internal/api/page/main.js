import { Refusal, get, token } from "./api.js";
import { refreshList } from "./list.js";
import { showStatus } from "./status.js";
import { $, setOrHide, setText } from "./view.js";

const periodMillis = 1000;
let status;

async function refreshStatus() {
  try {
    status = await get("/v1/status");
  } catch (error) {
    status = undefined;
    return showFailure(error);
  }
  $("#sign-in").hidden = $("#trouble").hidden = true;
  $("main").hidden = false;
  showStatus(status);
}

function showFailure(error) {
  const locked = error.code === "unauthorized";
  const asksNow = locked && $("#sign-in").hidden;
  $("#sign-in").hidden = !locked;
  $("#token-refused").hidden = !token.get();
  if (asksNow) $("#token").focus();
  if (error instanceof Refusal) $("main").hidden = true;
  const cause = error instanceof Refusal ? `Refused: ${error.message}.` : "This instance does not answer. What is shown may be out of date.";
  setOrHide($("#trouble"), locked ? "" : cause);
  setText($("#health"), error instanceof Refusal ? "Locked" : "No answer");
  $("#health").className = locked ? "badge" : "badge bad";
}

const refreshData = async () => status?.collection && refreshList(status);

async function repeat(work) {
  try {
    if (!document.hidden) await work();
  } finally {
    setTimeout(repeat, periodMillis, work);
  }
}

$("#sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  token.set($("#token").value.trim());
  $("#token").value = "";
  await refreshStatus();
  await refreshData();
});

// Two loops, so that a slow list does not stop the charts.
await repeat(refreshStatus);
await repeat(refreshData);
