// The two menus of languages. The browser remembers what was chosen, and nothing else.

import { $, optionOf } from "./dom.js";

const [source, target] = [$("source"), $("target")];
const isNarrow = matchMedia("(max-width: 44rem)").matches;
if (isNarrow) for (const option of document.querySelectorAll("[data-name]")) option.textContent = option.dataset.name;

/** The language of a job's text, if it is known. */
export const languageOf = (job) => (job.source === "auto" ? job.detected : job.source);

export function remember(job) {
  try {
    for (const { id } of [source, target]) localStorage.setItem(id, job[id]);
  } catch {}  // the browser may forbid storage
}

export function remembered() {
  return [source, target].map((select) => {
    try {
      return optionOf(select, localStorage.getItem(select.id)).value;
    } catch {
      return select.value;
    }
  });
}

export function showLanguages(job) {
  const from = languageOf(job);
  [source.value, target.value] = [job.source, job.target];
  const name = job.source === "auto" && optionOf(source, from)?.dataset.name;
  setLabel(source.options[0], name ? `${name} ${isNarrow ? "(auto)" : "(detected)"}` : "Detect language");
  const trained = optionOf(source, from)?.dataset.targets.split(" ");
  for (const option of target.options) {
    const isTrained = !trained || [from, ...trained].some((code) => code.split("-")[0] === option.value.split("-")[0]);
    setLabel(option, option.text + (isTrained ? "" : " (not trained)"));
  }
  $("swap").disabled = Boolean(job.file) || !optionOf(target, from) || from === job.target;
}

function setLabel(option, label) {
  if (option.label !== label) option.label = label;  // any change would close an open menu
}
