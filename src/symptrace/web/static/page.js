// Partial page updates. The server renders every page, and the elements marked `data-refreshable` are replaced.
import { querySelectorAll } from "./dom.js";
import { fetchDocument } from "./http.js";

// Replaces `element`, and keeps the open state and the scroll position of its descendants that have an id.
function replaceElement(element, replacement) {
  for (const details of querySelectorAll("details[id][open]", element)) {
    replacement.ownerDocument.getElementById(details.id)?.setAttribute("open", "");
  }
  // Replacing a pressed button would lose its click. The next poll replaces a pending element instead.
  if (element.isEqualNode(replacement) || element.matches("[data-pending]:active")) return;
  const scrollPositions = querySelectorAll("ul[id]", element).map((list) => [list.id, list.scrollTop]);
  element.replaceWith(replacement);
  for (const [id, top] of scrollPositions) document.getElementById(id)?.scrollTo({ top });
}

// Replaces the elements that match `selector`. A reload discards typed text, so it is only for a page that is gone.
export async function refreshPage(selector = "[data-refreshable]") {
  const url = location.href;
  const newDocument = await fetchDocument(url);
  if (!newDocument) return location.reload();
  if (url !== location.href) return; // a later search changed the URL, so this response is stale
  const focusedId = document.activeElement.closest("[id]")?.id;
  for (const element of querySelectorAll(selector)) {
    const replacement = newDocument.getElementById(element.id);
    if (replacement) replaceElement(element, replacement);
  }
  if (focusedId && document.activeElement === document.body) {
    document.getElementById(focusedId)?.focus({ preventScroll: true });
  }
}

// Shows another page of the same list without unloading the script, so that queued keys and the undo stack survive.
export async function loadPage(url) {
  const previousUrl = location.href;
  history.replaceState(null, "", url);
  try {
    await refreshPage();
  } catch (error) {
    history.replaceState(null, "", previousUrl);
    throw error;
  }
}
