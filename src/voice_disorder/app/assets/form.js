// The form's behaviour. Recordings stay in the browser's memory until "Analyse", and users' text
// is only ever set as textContent.

import { readEarlierVisit } from "./earlier.js";
import { TRANSLATIONS, language, say, translatorOf } from "./language.js";
import { openMicrophone } from "./microphone.js";

const MAX_RECORDING_S = 60;
const DOUBLE_CLICK_MS = 600;
const page = document.querySelector(".screening");
const [analyse, download, reset, cancel, spinner, progress, failure, outcome, pitchRange] = [
  ".analyse", ".download", ".reset", ".cancel", "progress", ".progress", ".failure", ".outcome",
  ".pitch-range",
].map((selector) => page.querySelector(selector));
const patient = page.querySelector(".patient");
const steps = [...page.querySelectorAll(".step")].map((card) => ({
  card,
  kind: card.dataset.kind,
  part: (selector) => card.querySelector(selector),
  file: null,
  scored: false, // the file belongs to a finished result
  opening: false,
  stop: null,
  switchedAt: -Infinity,
}));
const past = {
  kind: "earlier-visit",
  part: (selector) => page.querySelector(`.past ${selector}`),
  visit: null,
  scored: false,
};
const translateForm = translatorOf(page);
let report = null;
let giveUp = null; // while an answer is awaited

function isBusy() {
  return Boolean(giveUp) || steps.some((step) => step.stop || step.opening);
}

function refresh() {
  const busy = isBusy();
  const chosen = steps.some((step) => step.file);
  const scored = steps.some((step) => step.scored);
  // A new take beside one from a finished result may be another patient's.
  const mixed = (scored || past.scored) && steps.some((step) => step.file && !step.scored);
  for (const step of steps) {
    step.card.classList.toggle("recording", Boolean(step.stop));
    step.part(".record").textContent = step.stop ? say("Stop") : step.file ? say("Record again") : say("Record");
    if (!step.stop) step.part(".status").textContent = step.file?.name ?? say("No recording yet");
    // A button that is disabled even for a moment loses the focus.
    step.part(".record").disabled = busy && !step.stop && !step.opening;
    step.part(".choose").disabled = step.part(".remove").disabled = busy;
    step.part(".remove").hidden = step.part(".stretches").hidden = !step.file;
    step.part("meter").hidden = !step.stop;
    step.part(".earlier").hidden = !step.scored;
    step.part(".earlier").classList.toggle("doubtful", mixed);
    step.part(".earlier p").textContent = mixed
      ? say("This take belongs to the last result. Keep it or replace it.")
      : say("This take belongs to a finished result.");
    step.part(".keep").hidden = !mixed;
  }
  past.part(".status").textContent = past.visit?.label ?? say("Add its recordings or its report.");
  past.part(".remove").hidden = past.part(".setup").hidden = !past.visit;
  past.part(".earlier").hidden = !(past.scored && mixed);
  past.part(".choose").disabled = past.part(".remove").disabled = language.disabled = busy;
  for (const field of page.querySelectorAll(".range input, .setup input")) field.disabled = busy;
  analyse.disabled = busy || !chosen || mixed;
  analyse.classList.toggle("primary", !report);
  reset.classList.toggle("primary", Boolean(report));
  reset.textContent = scored ? say("Next patient") : say("Start over");
  reset.disabled = busy;
  reset.hidden = !chosen && !past.visit;
  download.hidden = !report;
  cancel.hidden = spinner.hidden = !giveUp;
}

// Any change clears the result, so that it never stands beside another person's recordings.
function clearResult() {
  report = null;
  outcome.replaceChildren();
  progress.textContent = "";
  fail("");
  refresh();
}

function setFile(step, file) {
  // The last result's details must not pass unseen to the next report.
  for (const details of step.scored ? [patient, pitchRange] : []) {
    details.open = [...details.querySelectorAll("input")].some((field) => field.value);
  }
  step.file = file;
  step.scored = false;
  const player = step.part("audio");
  URL.revokeObjectURL(player.src);
  player.hidden = true;
  if (file) player.src = URL.createObjectURL(file);
  else player.removeAttribute("src");
  player.load();
  clearFields(step.part(".stretches"));
  refuse(step, "");
  clearResult();
}

function setEarlierVisit(visit) {
  past.visit = visit;
  past.scored = past.part(".setup input").checked = false;
  refuse(past, "");
  clearResult();
}

async function chooseEarlierVisit(files) {
  if (!files.length || isBusy()) return;
  const visit = await readEarlierVisit(files, page.dataset.maxMb);
  if (visit.refusal) refuse(past, visit.refusal);
  else setEarlierVisit(visit);
}

function clearFields(details) {
  details.open = false;
  for (const field of details.querySelectorAll("input")) field.value = "";
}

// Two numbers, each null if it is left empty; or null if both are.
function rangeIn(line) {
  const ends = [...line.querySelectorAll("input")].map(({ value }) => (value ? +value : null));
  return ends.some((end) => end !== null) ? ends : null;
}

function refuse(step, message) {
  step.part(".refusal p").textContent = message;
  step.part(".refusal").hidden = !message;
}

function fail(message) {
  failure.textContent = message;
  failure.hidden = !message;
}

function choose(step, file) {
  if (!file || isBusy()) return;
  const megabytes = page.dataset.maxMb;
  if (file.size <= megabytes * 1e6) {
    setFile(step, file);
  } else {
    const advice = say("it is larger than {megabytes} MB. Cut out the vowel or the sentence, or save it as FLAC.", { megabytes });
    refuse(step, `${file.name}: ${advice}`);
  }
}

function switchRecording(step, click) {
  const isRepeat = click.detail > 1 || performance.now() - step.switchedAt < DOUBLE_CLICK_MS;
  if (isRepeat || step.opening) return;
  if (step.stop) stopRecording(step);
  else startRecording(step);
}

async function startRecording(step) {
  step.opening = true;
  refresh();
  steps.forEach((each) => each.part("audio").pause());
  try {
    step.stop = await openMicrophone((seconds, peak) => {
      step.part(".status").textContent = say("Recording: {seconds} s", { seconds: Math.floor(seconds) });
      step.part("meter").value = 20 * Math.log10(peak + 1e-6);
      if (seconds >= MAX_RECORDING_S) stopRecording(step);
    });
    setFile(step, null);
  } catch (error) {
    refuse(step, microphoneAdvice(error));
  }
  step.opening = false;
  refresh();
}

function stopRecording(step) {
  const sound = step.stop();
  step.stop = null;
  step.switchedAt = performance.now();
  setFile(step, new File([sound], `recorded-${step.kind}.wav`, { type: sound.type }));
}

function microphoneAdvice(error) {
  if (!window.isSecureContext) {
    return say("Browsers allow the microphone only on localhost or through HTTPS. Upload a file instead.");
  }
  if (error.name === "NotAllowedError") {
    return say("The microphone is blocked. Allow it for this page in the browser, or upload a file.");
  }
  return say("No microphone could be opened. Check that one is connected and free, or upload a file.");
}

function userChoices() {
  const stretches = {};
  for (const step of steps) {
    const lines = [...step.card.querySelectorAll("[data-part]")].filter(rangeIn);
    stretches[step.kind] = Object.fromEntries(lines.map((line) => [line.dataset.part, rangeIn(line)]));
  }
  const fields = pitchRange.querySelectorAll("input");
  return {
    language: language.value,
    stretches,
    pitch_range: rangeIn(pitchRange)?.map((end, at) => end ?? +fields[at].placeholder),
    earlier_record: past.visit?.record,
    same_setup: past.part(".setup input").checked,
  };
}

async function requestAnswer(signal) {
  const body = new FormData();
  body.append("user-choices", new Blob([JSON.stringify(userChoices())]));
  const files = steps.filter((step) => step.file).map((step) => [step.kind, step.file]);
  for (const file of past.visit?.files ?? []) files.push([past.kind, file]);
  for (const [field, file] of files) {
    try {
      // Read here: while it is sent, a file that has gone would look like a server that is down.
      body.append(field, new Blob([await file.arrayBuffer()]), file.name);
    } catch {
      const advice = say("it was moved or changed. Choose it again.");
      return { refusals: { [field]: `${file.name}: ${advice}` } };
    }
  }
  const answer = await (await fetch("result", { method: "POST", body, signal })).json();
  return answer.error ? { failure: say("No result.") + " " + answer.error.message } : answer;
}

// The server's answer, or null if none comes in time, or {} if the user cancels.
async function awaitAnswer() {
  const givenUp = new Promise((resolve) => (giveUp = resolve));
  const started = Date.now();
  clearResult();
  progress.textContent = say("Analysing…");
  const clock = setInterval(() => {
    const seconds = Math.round((Date.now() - started) / 1000);
    progress.textContent = say("Analysing…") + ` ${seconds} s`;
    if (seconds >= page.dataset.maxWaitS) giveUp(null);
  }, 1000);
  const request = new AbortController();
  const answer = await Promise.race([requestAnswer(request.signal).catch(() => null), givenUp]);
  request.abort();
  clearInterval(clock);
  giveUp = null;
  progress.textContent = "";
  return answer;
}

async function showAnswer() {
  const answer = await awaitAnswer();
  [...steps, past].forEach((step) => refuse(step, answer?.refusals?.[step.kind] ?? ""));
  if (answer?.result) {
    report = answer.report;
    outcome.innerHTML = answer.result;
    outcome.querySelectorAll("[data-worst]").forEach((line, at) => addPlayer(line, answer.sounds[at]));
    steps.forEach((step) => (step.scored = Boolean(step.file)));
    past.scored = Boolean(past.visit);
    outcome.focus({ preventScroll: true });
    outcome.scrollIntoView({ behavior: "smooth" });
  } else if (answer?.refusals) {
    progress.textContent = say("No result. Replace or remove what is marked above, and analyse again.");
    page.querySelector(".refusal:not([hidden])").scrollIntoView({ block: "nearest" });
  } else if (answer) {
    fail(answer.failure ?? "");
  } else {
    fail(say("No answer came. Your recordings are kept: check that the app is running, and try again."));
  }
  refresh();
}

function addPlayer(line, url) {
  const [button, sound] = [document.createElement("button"), new Audio(url)];
  button.textContent = say("Listen");
  button.onclick = () => {
    sound.currentTime = 0;
    sound.play();
  };
  line.append(button, sound);
}

// The details are added here, so that they never reach the server.
function saveReport() {
  const saved = new DOMParser().parseFromString(report, "text/html");
  const details = Object.fromEntries(
    [...patient.querySelectorAll("input")].map(({ name, value }) => [name, value.trim()]),
  );
  for (const line of saved.querySelectorAll("[data-detail]")) {
    line.querySelector("bdi").textContent = details[line.dataset.detail];
    line.hidden = !details[line.dataset.detail];
  }
  const html = `<!doctype html>\n${saved.documentElement.outerHTML}`;
  const now = new Date().toLocaleString("sv"); // the local time, in ISO's order
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  link.download = `voice-report ${details.Patient} ${now}`.replace(/[^\p{L}\p{N}]+/gu, "-") + ".html";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function showLanguage() {
  translateForm();
  refresh();
  if (report) showAnswer(); // the server keeps nothing that it could word anew
}

for (const step of steps) {
  const picker = step.part("input[type=file]");
  step.part(".record").onclick = (click) => switchRecording(step, click);
  step.part(".remove").onclick = () => setFile(step, null);
  step.part(".stretches").oninput = clearResult;
  // A browser cannot play every format that can be judged.
  step.part("audio").onloadedmetadata = ({ target }) => (target.hidden = false);
  picker.onchange = () => {
    choose(step, picker.files[0]);
    picker.value = "";
  };
  step.card.ondragover = (event) => event.preventDefault();
  step.card.ondrop = (event) => {
    event.preventDefault();
    choose(step, event.dataTransfer.files[0]);
  };
}
for (const step of [...steps, past]) {
  step.part(".choose").onclick = () => step.part("input[type=file]").click();
  step.part(".dismiss").onclick = () => refuse(step, "");
  step.part(".keep").onclick = () => {
    step.scored = false;
    refresh();
  };
}
past.part(".setup input").onchange = clearResult;
past.part(".remove").onclick = () => setEarlierVisit(null);
past.part("input[type=file]").onchange = ({ target }) => {
  chooseEarlierVisit([...target.files]);
  target.value = "";
};
const preferred = navigator.language.slice(0, 2);
if (preferred in TRANSLATIONS) language.value = preferred;
language.onchange = showLanguage;
analyse.onclick = showAnswer;
download.onclick = saveReport;
cancel.onclick = () => giveUp({});
pitchRange.oninput = clearResult;
reset.onclick = () => {
  [pitchRange, patient].forEach(clearFields);
  steps.forEach((step) => setFile(step, null));
  setEarlierVisit(null);
};
window.addEventListener("beforeunload", (event) => {
  if (steps.some((step) => step.file || step.stop)) event.preventDefault();
});
showLanguage();
page.dataset.ready = "true";
