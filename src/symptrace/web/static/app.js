// The entry point of every page.
import { querySelector, querySelectorAll } from "./dom.js";
import { postJson } from "./http.js";
import { refreshPage } from "./page.js";
import { pollWhilePending, startPolling } from "./polling.js";
import { handlePreviewInput } from "./preview.js";
import { initReviewControls } from "./review.js";
import { showError, showToast } from "./toast.js";
import { initRosterForm, initUploadForm } from "./upload.js";

const ARROW_KEY_STEPS = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: 1, ArrowUp: -1 };

// Submits a form that has `data-post-url` as JSON.
async function handleSubmit(event) {
  const form = event.target;
  if (!form.dataset.postUrl) return;
  event.preventDefault();
  const submitButton = querySelector("button", form);
  const errorElement = querySelector(".error-message", form);
  submitButton.disabled = true;
  errorElement?.replaceChildren();
  try {
    const response = await postJson(form.dataset.postUrl, Object.fromEntries(new FormData(form)));
    if (response.redirect_url) return location.replace(response.redirect_url);
    if (response.message) showToast(response.message);
    await refreshPage();
  } catch (error) {
    if (errorElement) errorElement.replaceChildren(error.message);
    else showError(error);
  }
  submitButton.disabled = false;
  pollWhilePending();
}

function handleSearchInput(event) {
  const url = new URL(location);
  url.searchParams.set("search", event.target.value);
  url.searchParams.delete("page");
  history.replaceState(null, "", url);
  refreshPage().catch(showError);
}

// The left and right arrows move the focus along a row's cells. The up and down arrows, like Tab, move between rows.
function handleHeatMapKeydown(event) {
  const step = ARROW_KEY_STEPS[event.key];
  if (!step || event.altKey || event.metaKey) return;
  const row = event.target.closest("tr");
  const isHorizontal = event.key === "ArrowRight" || event.key === "ArrowLeft";
  const links = isHorizontal ? querySelectorAll("a", row) : querySelectorAll("th a", event.currentTarget);
  const currentLink = isHorizontal ? event.target : querySelector("a", row);
  links[links.indexOf(currentLink) + step]?.focus();
  event.preventDefault();
}

if (querySelector("#review-dialog")) initReviewControls();
if (querySelector("#upload-form")) initUploadForm(querySelector("#upload-form"));
if (querySelector("#roster-form")) initRosterForm(querySelector("#roster-form"));
if (querySelector("#preview")) document.addEventListener("input", handlePreviewInput);
document.addEventListener("submit", handleSubmit);
querySelector("#search")?.addEventListener("input", handleSearchInput);
querySelector("#print")?.addEventListener("click", () => print());
querySelector(".heat-map")?.addEventListener("keydown", handleHeatMapKeydown);
startPolling();
