// Reviewing by keyboard or by button. A "card" is one sentence under one symptom on the Evidence tab.
import { bufferTypeahead, enqueueAction, flushTypeahead, reportFailure } from "./action-queue.js";
import { querySelector, querySelectorAll } from "./dom.js";
import { PATH_PREFIX, postJson } from "./http.js";
import { loadPage, refreshPage } from "./page.js";
import { showToast } from "./toast.js";

const SHORTCUTS = { j: "next", k: "previous", c: "confirm", r: "reject", l: "relabel", n: "note", u: "undoLast" };
const DIALOG_ACTIONS = ["relabel", "note"];
const REPEATABLE_ACTIONS = ["next", "previous"];
const undoStack = []; // of { reviewId, elementId, url, needsRetry }
const drafts = new Map(); // dialog values whose save failed, by element id, dialog title and initial symptom
let lastReviewedCardId; // where J and K start from when no card has the focus

const listCards = () => querySelectorAll(".sentence");
const getFocusedCard = () => document.activeElement.closest(".sentence");
const parseReview = (card) => JSON.parse(card.dataset.review);

function focusElement(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "nearest" });
}

// Focuses the next card if `step` is 1 and the previous card if it is -1, loading the adjacent page if necessary.
async function moveFocus(step) {
  const cards = listCards();
  const focusedCard = getFocusedCard();
  const startCard = focusedCard ?? cards.find((card) => card.id === lastReviewedCardId);
  if (!focusedCard && startCard && step < 0) return focusElement(startCard);
  const targetCard = startCard ? cards[cards.indexOf(startCard) + step] : cards[0];
  if (targetCard) return focusElement(targetCard);
  const pageLink = querySelector(step > 0 ? "[rel=next]" : "[rel=prev]");
  if (!pageLink) return focusElement(startCard);
  await loadPage(pageLink.href);
  focusElement(listCards().at(step > 0 ? 0 : -1));
}

// Returns the ids of the cards after `card`. Call it before a save, which can reorder the list or remove `card`.
function listFollowingIds(card) {
  const cards = listCards();
  return cards.slice(cards.indexOf(card) + 1).map((followingCard) => followingCard.id);
}

// If there is no unreviewed card to go to, none keeps the focus, so that the next key cannot overwrite a verdict.
async function focusNextUnreviewed(followingIds, canChangePage) {
  document.activeElement.blur();
  let card = querySelectorAll(".unreviewed").find((candidate) => followingIds.includes(candidate.id));
  const pageLink = querySelector("#next-unreviewed");
  if (!card && canChangePage && pageLink) {
    await loadPage(pageLink.href);
    card = querySelector(".unreviewed");
  }
  focusElement(card ?? querySelector(".empty"));
}

async function postReview(element, review) {
  const response = await postJson(`${PATH_PREFIX}/reviews`, review);
  undoStack.push({ reviewId: response.review_id, elementId: element.id, url: location.href });
}

const showUndoableToast = (message) => showToast(message, { onUndo: () => enqueueAction(undoLastReview) });

async function advanceAfterVerdict(card, followingIds, isKeyboard, message) {
  lastReviewedCardId = card.id;
  document.activeElement.blur(); // also if the refresh fails
  await refreshPage();
  await focusNextUnreviewed(followingIds, isKeyboard);
  showUndoableToast(querySelector("#next-unreviewed") ? message : `${message} Everything here is reviewed.`);
}

async function refocusAfterSave(element, message) {
  await refreshPage();
  focusElement(document.getElementById(element.id));
  showUndoableToast(message);
}

// `entry` is on top of the undo stack until the page shows the result, so that a retry undoes the same review.
async function undoReview(entry) {
  if (undoStack.includes(entry)) undoStack.splice(undoStack.indexOf(entry), 1);
  undoStack.push(entry);
  try {
    await postJson(`${PATH_PREFIX}/reviews/${entry.reviewId}/undo`);
    await loadPage(entry.url);
  } catch (error) {
    entry.needsRetry = !error.isConflict;
    throw error;
  }
  undoStack.pop();
  focusElement(document.getElementById(entry.elementId));
  showToast("Undone.");
}

function undoLastReview() {
  return undoStack.length ? undoReview(undoStack.at(-1)) : showToast("Nothing to undo on this page.");
}

function undoCardReview(card) {
  const reviewId = card && parseReview(card).latest_review_id;
  if (!reviewId) return;
  const isForCard = (entry) => entry.reviewId === reviewId || (entry.needsRetry && entry.elementId === card.id);
  const entry = undoStack.findLast(isForCard) ?? { reviewId, elementId: card.id };
  entry.url = location.href;
  return undoReview(entry);
}

// Resolves to the submitted `{ symptom, note }`, or to null on cancel. If `symptom` is undefined, its field is hidden.
function showReviewDialog(title, sentence, { symptom, note }, errorMessage) {
  const dialog = querySelector("#review-dialog");
  const fields = querySelector("form", dialog).elements;
  const hasSymptomField = symptom !== undefined;
  const typedText = flushTypeahead();
  querySelector("h2", dialog).textContent = title;
  querySelector("blockquote", dialog).textContent = sentence;
  querySelector(".error-message", dialog).textContent = errorMessage;
  querySelector("#review-dialog-symptom").hidden = !hasSymptomField;
  fields.symptom.disabled = !hasSymptomField;
  fields.symptom.value = symptom ?? "";
  fields.note.value = hasSymptomField ? note : note + typedText;
  dialog.returnValue = "";
  dialog.showModal();
  const getValues = () => ({ symptom: hasSymptomField ? fields.symptom.value : undefined, note: fields.note.value });
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? getValues() : null);
  });
}

// Shows the dialog and saves `buildReview(element, values)`. If that fails, the dialog reopens with the same values.
// Returns whether the review was saved.
async function saveFromDialog(element, title, initialValues, buildReview) {
  const sentence = (element.matches(".sentence") ? querySelector("mark", element) : element).textContent;
  const draftKey = `${element.id} ${title} ${initialValues.symptom}`;
  const getCurrentElement = () => document.getElementById(element.id) ?? element; // a refresh replaces it
  let errorMessage = "";
  while (true) {
    const values = await showReviewDialog(title, sentence, drafts.get(draftKey) ?? initialValues, errorMessage);
    if (!values) return false;
    drafts.set(draftKey, values);
    try {
      await postReview(element, buildReview(getCurrentElement(), values));
      drafts.delete(draftKey);
      return true;
    } catch (error) {
      await reportFailure(error);
      const savedNote = error.isConflict && querySelector(".note", getCurrentElement())?.textContent;
      errorMessage = savedNote ? `${error.message} Saving again replaces this note: “${savedNote}”` : error.message;
    }
  }
}

async function saveVerdict(card, requestedVerdict, message, isKeyboard) {
  if (!card) return showToast("Choose a sentence first: press J, or click it.");
  const review = parseReview(card);
  const followingIds = listFollowingIds(card);
  // Confirming a relabelled sentence keeps its new symptom.
  const verdict = requestedVerdict === "confirmed" && review.relabel ? "relabelled" : requestedVerdict;
  if (verdict !== review.verdict) {
    await postReview(card, { ...review, verdict });
    return advanceAfterVerdict(card, followingIds, isKeyboard, message);
  }
  lastReviewedCardId = card.id;
  await focusNextUnreviewed(followingIds, isKeyboard);
}

function buildRelabelReview(card, { symptom, note }) {
  const review = parseReview(card);
  return { ...review, verdict: symptom === review.mark.symptom ? "confirmed" : "relabelled", relabel: symptom, note };
}

async function relabelCard(card, isKeyboard) {
  if (!card) return;
  const { relabel, note } = parseReview(card);
  const followingIds = listFollowingIds(card);
  const initialValues = { symptom: relabel ?? "", note };
  if (await saveFromDialog(card, "Which symptom does this show?", initialValues, buildRelabelReview)) {
    await advanceAfterVerdict(card, followingIds, isKeyboard, "Relabelled.");
  }
}

const buildNoteReview = (card, { note }) => ({ ...parseReview(card), note });

async function editNote(card) {
  if (!card) return;
  if (await saveFromDialog(card, "Note on this sentence", { note: parseReview(card).note }, buildNoteReview)) {
    await refocusAfterSave(card, "The note is saved.");
  }
}

function buildMissedEvidenceReview(sentence, { symptom, note }) {
  const latestReview = JSON.parse(sentence.dataset.reviews)[symptom] ?? {};
  if (latestReview.verdict === "relabelled") {
    throw new Error("You relabelled this sentence from that symptom. Undo that under Evidence first.");
  }
  const mark = { ...JSON.parse(sentence.dataset.location), symptom };
  return { mark, verdict: "confirmed", note: note || latestReview.note || "", latest_review_id: latestReview.id };
}

// Marks a sentence on the Posts tab that the retriever missed. `symptom` is preselected in the dialog.
async function markAsEvidence(sentence, symptom) {
  if (await saveFromDialog(sentence, "Mark as evidence", { symptom, note: "" }, buildMissedEvidenceReview)) {
    await refocusAfterSave(sentence, "Marked as evidence.");
  }
}

// The handlers by `data-action` or shortcut name. Each receives a card and whether the keyboard triggered it.
const ACTION_HANDLERS = {
  next: () => moveFocus(1),
  previous: () => moveFocus(-1),
  confirm: (card, isKeyboard) => saveVerdict(card, "confirmed", "Confirmed.", isKeyboard),
  reject: (card, isKeyboard) => saveVerdict(card, "rejected", "Rejected. It no longer counts.", isKeyboard),
  relabel: relabelCard,
  note: editNote,
  undo: undoCardReview,
  undoLast: undoLastReview,
};

// Elements are looked up when their action runs, because an earlier action can replace them or move the focus.
function enqueueCardAction(name, getCard, isKeyboard) {
  enqueueAction(() => ACTION_HANDLERS[name](getCard(), isKeyboard), { opensDialog: DIALOG_ACTIONS.includes(name) });
}

function enqueueMarking(sentenceId, symptom = "") {
  enqueueAction(() => markAsEvidence(document.getElementById(sentenceId), symptom), { opensDialog: true });
}

function handleClick(event) {
  if (event.detail > 1) return; // the second click of a double click could hit the next card
  const button = event.target.closest("[data-action]");
  const sentence = event.target.closest(".markable");
  const nearMiss = event.target.closest("button.near-miss");
  if (button) {
    const cardId = button.closest(".sentence").id;
    const isKeyboard = event.detail === 0;
    enqueueCardAction(button.dataset.action, () => document.getElementById(cardId), isKeyboard);
  } else if (nearMiss) {
    enqueueMarking(nearMiss.dataset.sentenceId, nearMiss.dataset.symptom);
  } else if (sentence && getSelection().isCollapsed) {
    enqueueMarking(sentence.id);
  }
}

function handleKeydown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Enter" && event.target.matches("dialog select")) {
    event.preventDefault();
    querySelector("dialog .primary").click();
    return;
  }
  if (event.target.closest("dialog, input, select, textarea")) return;
  const actionName = SHORTCUTS[event.key.toLowerCase()];
  if (bufferTypeahead(event.key)) {
    event.preventDefault();
  } else if (event.target.matches(".markable") && (event.key === "Enter" || event.key === " ")) {
    event.preventDefault();
    enqueueMarking(event.target.id);
  } else if (actionName && (!event.repeat || REPEATABLE_ACTIONS.includes(actionName))) {
    event.preventDefault();
    enqueueCardAction(actionName, getFocusedCard, true);
  }
}

export function initReviewControls() {
  document.addEventListener("click", handleClick);
  document.addEventListener("keydown", handleKeydown);
}
