// The options form on a preview page, which is replaced with each new preview.
import { querySelector } from "./dom.js";

// Hides the confirm button, which would import the displayed preview and not the changed options.
export function handlePreviewInput(event) {
  const confirmForm = querySelector("#confirm-form");
  if (!confirmForm || !event.target.closest("#preview-options")) return;
  querySelector(".actions", confirmForm).hidden = true;
  querySelector("#stale-preview-notice").hidden = false;
}
