// The forms on the Add and Roster pages.
import { querySelector } from "./dom.js";
import { PATH_PREFIX, parseResponse, postJson } from "./http.js";
import { createTarArchive } from "./tar.js";

const ENROLMENT_POLL_INTERVAL_MS = 2000;
const UPLOAD_ERROR_MESSAGE = "The file could not be read, or symptrace has stopped. Nothing was added.";
const DIRECTORY_ERROR_MESSAGE =
  "That is a folder. Drop the archive as it was downloaded, or compress the folder to a ZIP file and drop that.";

// Matches the study's comparison of pseudonyms.
const normalizeName = (name) => name.trim().split(/\s+/).join(" ").normalize("NFC").toLowerCase();

function setErrorMessage(form, message) {
  querySelector(".error-message", form).textContent = message;
}

// Sets the hidden `expected` field to the id of the participant whose pseudonym is typed, and polls for a withdrawal.
function initParticipantField(form) {
  const { participant: nameInput, expected: expectedIdInput } = form.elements;
  const hint = querySelector("#participant-hint", form);
  const defaultHint = hint.textContent;
  // The ids are never refreshed, so that this page cannot re-enrol a participant who withdrew after it was opened.
  const participants = JSON.parse(form.dataset.participants);
  const participantsByName = new Map(participants.map((participant) => [normalizeName(participant.name), participant]));
  delete form.dataset.participants;

  function updateExpectedId() {
    const participant = participantsByName.get(normalizeName(nameInput.value));
    expectedIdInput.value = participant?.id ?? "";
    hint.textContent = participant
      ? `${participant.name} is already in the study. New posts will join theirs, and reviews are kept.`
      : defaultHint;
  }

  async function clearIfWithdrawn() {
    const participantId = expectedIdInput.value;
    if (!participantId) return;
    const request = postJson(`${PATH_PREFIX}/imports/enrolment`, { participant_id: participantId });
    const response = await request.catch(() => null); // submitting the form reports a failure
    if (!response?.withdrawal_message || participantId !== expectedIdInput.value) return;
    nameInput.value = "";
    nameInput.defaultValue = "";
    updateExpectedId();
    setErrorMessage(form, response.withdrawal_message);
  }

  nameInput.addEventListener("input", updateExpectedId);
  updateExpectedId();
  addEventListener("focus", clearIfWithdrawn);
  setInterval(clearIfWithdrawn, ENROLMENT_POLL_INTERVAL_MS);
}

// Prefills the computer's time zone, until the user edits it. A stored participant keeps theirs, so it is then empty.
function initTimezoneField(form) {
  const { timezone: timezoneInput, participant: nameInput, expected: expectedIdInput } = form.elements;
  const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isKnownZone = [...timezoneInput.list.options].some((option) => option.value === localZone);
  let isEdited = timezoneInput.value !== "";

  function updateTimezone() {
    if (!isEdited) timezoneInput.value = isKnownZone && !expectedIdInput?.value ? localZone : "";
  }

  timezoneInput.addEventListener("input", () => (isEdited = true));
  nameInput?.addEventListener("input", updateTimezone);
  updateTimezone();
}

// Accepts a drop anywhere on the page.
function initDropZone(form) {
  const dropZone = querySelector(".drop-zone", form);
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    dropZone.classList.add("drag-over");
  });
  document.addEventListener("dragleave", () => dropZone.classList.remove("drag-over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    dropZone.classList.remove("drag-over");
    const hasDirectory = [...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory);
    setErrorMessage(form, hasDirectory ? DIRECTORY_ERROR_MESSAGE : "");
    if (hasDirectory) return;
    querySelector("[type=file]", form).files = event.dataTransfer.files;
    form.elements.participant.focus();
  });
}

const listFiles = (selector) => [...querySelector(selector).files];

// Several files are sent as one archive, so that they are read as one export and stored in one transaction.
function getExportFile() {
  const files = listFiles("#export-files");
  return files.length === 1 ? files[0] : createTarArchive(files, "chosen files.tar");
}

function getRosterFile() {
  const exportFiles = [...listFiles("#export-files"), ...listFiles("#export-directory")];
  if (!exportFiles.length) throw new Error("Choose the exports too: their files, or the folder that holds them.");
  return createTarArchive([...listFiles("#roster-table"), ...exportFiles], "roster.tar");
}

// Resolves to the JSON response. This uses XMLHttpRequest, because fetch reports no upload progress.
async function uploadFile(url, file, progressBar) {
  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.upload.onprogress = (event) => (progressBar.value = event.loaded / (event.total || 1));
    request.onload = resolve;
    request.onerror = () => reject(new Error(UPLOAD_ERROR_MESSAGE));
    request.open("POST", url);
    request.send(file);
  });
  return parseResponse(request.status, request.responseText);
}

// Sends the result of `getFile()` to `path`, and opens its preview.
async function handleSubmit(event, path, getFile) {
  event.preventDefault();
  const form = event.target;
  const submitButton = querySelector("button", form);
  const progressLabel = querySelector(".progress", form);
  const values = Object.fromEntries(new FormData(form));
  setErrorMessage(form, "");
  submitButton.disabled = true;
  try {
    const file = getFile();
    if (file.size > Number(form.dataset.maxBytes)) throw new Error(form.dataset.tooLargeMessage);
    await postJson(`${PATH_PREFIX}/imports/check`, values);
    const query = new URLSearchParams({ ...values, name: file.name });
    progressLabel.hidden = false;
    const response = await uploadFile(`${PATH_PREFIX}${path}?${query}`, file, querySelector("progress", form));
    location.replace(response.redirect_url);
  } catch (error) {
    setErrorMessage(form, error.message);
    submitButton.disabled = false;
    progressLabel.hidden = true;
  }
}

export function initUploadForm(form) {
  initParticipantField(form);
  initTimezoneField(form);
  initDropZone(form);
  form.addEventListener("submit", (event) => handleSubmit(event, "/imports", getExportFile));
}

export function initRosterForm(form) {
  initTimezoneField(form);
  form.addEventListener("submit", (event) => handleSubmit(event, "/roster", getRosterFile));
}
