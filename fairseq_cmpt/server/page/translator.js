// Users' text only ever enters the page through textContent and value, so it is never read as markup.

const $ = (id) => document.getElementById(id);
const [source, target, input, output] = ["source", "target", "input", "output"].map($);
const PAUSE_MS = 250;
const MOST_DOUBTS = 20;
const LABELS = { fault: "Fault", check: "Check", note: "Note" };

const isNarrow = matchMedia("(max-width: 44rem)").matches;

let detected = null;
let timer, textRequest, fileRequest;

const optionOf = (select, code) => [...select.options].find((option) => option.value === code);
const sourceCode = () => (source.value === "auto" ? detected : source.value);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function post(path, fields, signal) {
  const body = new FormData();
  const all = { source: source.value, target: target.value, api_key: $("key")?.value ?? "", doubts: true, ...fields };
  for (const [name, value] of Object.entries(all)) body.append(name, value);
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  return answer;
}

function setScript(box, code) {
  const flow = optionOf(source, code)?.dataset.flow;
  box.lang = code ?? "";
  box.dir = flow === "rtl" ? "rtl" : flow ? "ltr" : "auto";
  box.classList.toggle("vertical", flow === "vertical");
}

function showControls() {
  const from = sourceCode();
  const name = source.value === "auto" && optionOf(source, detected)?.dataset.name;
  source.options[0].textContent = name ? `${name} ${isNarrow ? "(auto)" : "(detected)"}` : "Detect language";
  const trained = optionOf(source, from)?.dataset.targets.split(" ");
  for (const option of target.options) {
    const isUntrained = trained && option.value !== from && !trained.includes(option.value);
    option.label = option.text + (isUntrained ? " (not trained)" : "");
  }
  setScript(input, from);
  $("swap").disabled = !optionOf(target, from) || from === target.value;
  $("clear").hidden = !input.value;
  $("count").textContent = input.value ? counted([...input.value].length, "character") : "";
}

function showDoubts(list, doubts) {
  const items = doubts.slice(0, MOST_DOUBTS).map(({ line, severity, reason }) =>
    element("li", severity, element("b", "", LABELS[severity]), `Line ${line} ${reason}`));
  if (doubts.length > MOST_DOUBTS) items.push(element("li", "", `And ${doubts.length - MOST_DOUBTS} more.`));
  list.replaceChildren(...items);
}

function showAnswer({ translatedText = "", doubts = [], error = "" }) {
  const gravest = new Map([...doubts].reverse().map(({ line, severity }) => [line, severity]));
  const lines = translatedText.split(/\r\n?|\n/).flatMap((text, index) =>
    [index ? "\n" : "", gravest.has(index + 1) ? element("mark", gravest.get(index + 1), text) : text]);
  output.replaceChildren(...lines);
  setScript(output, target.value);
  showDoubts($("doubts"), doubts);
  $("state").textContent = gravest.size ? `${counted(gravest.size, "line")} to check` : "";
  $("copy").hidden = !translatedText;
  $("error").textContent = error;
  $("error").hidden = !error;
  $("answer").setAttribute("aria-busy", "false");
}

async function translate() {
  clearTimeout(timer);
  textRequest?.abort();
  const { signal } = (textRequest = new AbortController());
  $("answer").setAttribute("aria-busy", "true");
  const asked = input.value.trim() ? post("translate", { q: input.value }, signal) : Promise.resolve({});
  const answer = await asked.catch((error) => ({ error: error.message }));
  if (signal.aborted) return;
  detected = answer.detectedLanguage?.confidence ? answer.detectedLanguage.language : null;
  showAnswer(answer);
  showControls();
}

function showFile(message, { url, doubts = [], failed = false } = {}) {
  $("result").hidden = false;
  $("result").classList.toggle("fault", failed);
  $("file-state").textContent = message;
  $("download").hidden = !url;
  // The server cannot know the address that a proxy gives it.
  if (url) $("download").href = url.slice(url.lastIndexOf("download_file/"));
  showDoubts($("file-doubts"), doubts);
}

async function translateFile(file) {
  if (!file) return;
  fileRequest?.abort();
  const { signal } = (fileRequest = new AbortController());
  const into = target.selectedOptions[0].dataset.name;
  const { megabytes } = $("file").dataset;
  showFile(`Translating ${file.name} into ${into}…`);
  try {
    if (file.size > megabytes * 1e6) throw new Error(`${file.name} is larger than ${megabytes} MB.`);
    const fields = { file, columns: $("columns").value };
    const { translatedFileUrl: url, segments, doubts } = await post("translate_file", fields, signal);
    const done = segments ? `${counted(segments, "segment")} translated into ${into}` : "nothing is left to translate";
    showFile(`${file.name}: ${done}.`, { url, doubts });
  } catch (error) {
    if (!signal.aborted) showFile(error.message, { failed: true });
  }
}

input.addEventListener("input", (event) => {
  showControls();
  clearTimeout(timer);
  $("answer").setAttribute("aria-busy", "true");
  if (!event.isComposing) timer = setTimeout(translate, PAUSE_MS);
});
input.addEventListener("compositionend", translate);
for (const control of [source, target, $("key")]) control?.addEventListener("change", translate);

$("swap").addEventListener("click", () => {
  [source.value, target.value] = [target.value, sourceCode()];
  input.value = output.textContent || input.value;
  showControls();
  translate();
});

$("clear").addEventListener("click", () => {
  input.value = "";
  input.focus();
  translate();
});

$("copy").addEventListener("click", () => {
  // navigator.clipboard is missing on a phone that reaches the server by plain HTTP.
  getSelection().selectAllChildren(output);
  output.focus();
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", output.textContent);
    event.preventDefault();
  }, { once: true });
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  $("copy").textContent = "Copied";
  setTimeout(() => ($("copy").textContent = "Copy"), 1500);
});

$("file").addEventListener("change", ({ target: chooser }) => {
  translateFile(chooser.files[0]);
  chooser.value = "";
});

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", name === "dragover");
    if (name === "drop") translateFile(event.dataTransfer.files[0]);
  });
}

if (isNarrow) for (const option of document.querySelectorAll("[data-name]")) option.textContent = option.dataset.name;
showControls();
translate();
