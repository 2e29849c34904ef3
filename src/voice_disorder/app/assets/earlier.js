// An earlier visit, from its recordings or from its report. Of a report, only the figures go to the
// server: the patient's details stay in the browser.

import { say } from "./language.js";

// Gives {label, files} or {label, record}, or else {refusal}.
export async function readEarlierVisit(files, maxMb) {
  const names = files.map((file) => file.name).join(", ");
  if (files.reduce((sum, file) => sum + file.size, 0) > maxMb * 1e6) {
    const limit = say("An earlier visit may be up to {megabytes} MB in all.", { megabytes: maxMb });
    return { refusal: `${names}: ${limit}` };
  }
  if (!files.some((file) => /\.(html?|pdf)$/i.test(file.name))) return { label: names, files };
  if (files.length > 1) return { refusal: say("Add either one report or one visit's recordings.") };
  const saved = new DOMParser().parseFromString(await files[0].text(), "text/html");
  const record = saved.querySelector("meta[name=voice-disorder-visit]")?.content;
  if (!record) {
    const advice = say("This file holds no figures to compare. Add the report as it was downloaded, or that visit's recordings.");
    return { refusal: `${names}: ${advice}` };
  }
  const [patient, recorded] = ["Patient", "Recorded"].map(
    (detail) => saved.querySelector(`[data-detail=${detail}] bdi`)?.textContent,
  );
  const date = recorded || saved.querySelector("header .lead")?.textContent;
  return { label: [patient, date, names].filter(Boolean).join(" · "), record };
}
