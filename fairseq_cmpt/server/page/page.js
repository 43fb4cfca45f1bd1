// Ties the controls to the jobs. Each handler changes the state, and `draw` then shows all of it.

import { $, copy, counted, download, figure, fit, fromTemplate, setScript } from "./dom.js";
import { Job, isCorrected, isTranslated } from "./job.js";
import { languageOf, remember, remembered, showLanguages } from "./languages.js";
import { focusRow, showRows } from "./rows.js";
import { hadAnotherKey, post, server } from "./server.js";

const PAUSE_MS = 250;
const input = $("input");
const typed = new Job(draw, ...remembered());
const tabs = new Map();  // each open job's element
const ofClosedFiles = [];  // their corrected rows
let job = typed;
let failure = null;  // of the last download
let replaced = null;  // what Clear or Swap took away
let files = Promise.resolve();  // they are translated one after another
let timer, keyTimer;

const corrections = () => [...ofClosedFiles, ...[...tabs.keys()].flatMap((one) => one.corrected)];
const show = (id, isShown) => ($(id).hidden = !isShown);

function draw(isNewList = false) {
  if (job.opened) job.detected = job.opened.language;
  for (const [one, tab] of tabs) {
    tab.className = `tab ${one.error ? "fault" : one.state}`;
    tab.firstChild.ariaCurrent = one === job;
  }
  showLanguages(job);
  drawSource();
  drawTools();
  job.rows.forEach((row, place) => (row.number = place + 1));
  const rows = job.rows.filter(isTranslated);
  if ($("worst").checked) rows.sort((a, b) => b.risk - a.risk);
  showRows([...new Set([...(failure?.rows ?? []), ...rows])], isNewList);  // those that stopped a download come first
  drawNotices();
}

function drawSource() {
  const length = [...input.value].length;
  show("typing", !job.file);
  show("table", $("columns").dataset.endings.split(" ").some((ending) => job.file?.name.toLowerCase().endsWith(ending)));
  show("clear", length);
  show("undo", replaced);
  $("count").textContent = length ? counted(length, "character") : "";
  if (job === typed) fit(setScript(input, languageOf(typed)));
}

function drawTools() {
  const { rows, state, opened } = job;
  const done = rows.filter(isTranslated);
  const isLong = Boolean(job.file) || done.length < rows.length;
  show("desk", rows.length || (job.file && !job.error));
  $("desk").ariaBusy = state === "running" && !opened;
  $("desk").classList.toggle("single", !job.file && rows.length === 1);
  $("state").textContent = state === "done" || !isLong ? summary(rows)
    : opened ? `${figure(done.length)} of ${counted(rows.length, "sentence")}`
    : state === "running" ? "Opening…" : "Cancelled";
  show("progress", isLong && state !== "done");
  Object.assign($("progress"), { max: rows.length || 1, value: opened ? done.length : 0 });
  show("cancel", isLong && state === "running");
  show("resume", state === "stopped");
  $("desk").classList.toggle("unfinished", isLong && state !== "done");
  show("order", rows.length > 1);
  show("copy", !job.file);
  show("about-estimates", done.some((row) => row.estimate !== null));
  $("copy").disabled = $("download").disabled = state !== "done";
}

function summary(rows) {
  const count = (test, words) => rows.some(test) && `${figure(rows.filter(test).length)} ${words}`;
  const parts = [
    count((row) => !row.isCopied, "translated"),
    count((row) => row.isCopied, "copied"),
    count((row) => row.fault || (row.doubts.length && !isCorrected(row)), "to check"),
  ];
  return parts.filter(Boolean).join(" · ") || "Nothing is left to translate";
}

function drawNotices() {
  const error = failure ?? job.error;
  const broken = error?.rows?.filter((row) => row.fault).length;
  const message = !error?.rows ? error?.message.replace("--columns", "“Columns to translate”")
    : broken && `${counted(broken, "sentence")} would break the file: see the note under ${broken > 1 ? "each" : "it"}.`;
  show("notice", message);
  show("remedy", broken);
  $("error").textContent = message || "";
  const all = corrections();
  show("corrections", all.length);
  $("corrected").textContent = counted(all.length, "correction");
  if (!$("send")) return;
  $("send").disabled = all.every((row) => row.delivered.has("sent"));
  $("send").textContent = $("send").disabled ? "Sent" : "Send";
}

function addTab(one) {
  const tab = fromTemplate("tab");
  const [name, close] = tab.children;
  name.textContent = name.title = one.file?.name ?? "Text";
  name.onclick = () => select(one);
  close.hidden = !one.file;
  close.ariaLabel = `Close ${name.textContent}`;
  close.onclick = () => {
    const isSaved = one.corrected.every((row) => row.delivered.has("saved"));
    if (!isSaved && !confirm(`Close ${one.file.name} without downloading it?`)) return;
    ofClosedFiles.push(...one.corrected);
    tabs.delete(one);
    tab.remove();
    one.stop();
    select(job === one ? typed : job);
  };
  $("tabs").lastElementChild.before(tab);
  tabs.set(one, tab);
}

function select(one) {
  [job, failure] = [one, null];
  $("columns").value = job.columns;
  draw(true);
}

function enqueue(one) {
  Object.assign(one, { error: null, state: "running" });
  if (one.file) files = files.then(() => one.state === "running" && one.run());
  else one.run();
}

function openFiles(chosen) {
  const added = [...chosen].map((file) => new Job(draw, job.source, job.target, file));
  for (const one of added) {
    addTab(one);
    enqueue(one);
  }
  if (added.length) select(added[0]);
}

/** Changes a job's text or settings, and translates it again after `pause`. Without one, it waits for more. */
function change(one, changes, pause = 0) {
  Object.assign(one, changes);
  one.reset();
  failure = null;
  if (one === typed) clearTimeout(timer);
  if (pause === 0) one.run();
  else if (pause) timer = setTimeout(() => one.run(), pause);
  draw();
}

/** Puts another text in the box. Undo exchanges the two again, so neither is ever lost. */
function replaceText(changes) {
  const { text, source, target } = typed;
  replaced = { was: { text, source, target }, by: changes.text };
  input.value = changes.text;
  input.focus();
  change(typed, { detected: null, ...changes });
  remember(typed);
}

/** Runs a button's request, and shows its failure. */
async function attempt(button, request) {
  if (button.ariaBusy === "true") return;
  const asking = job;
  [button.ariaBusy, failure] = [true, null];
  await request().catch((error) => (failure = error.rows && asking !== job ? null : error));
  button.ariaBusy = false;
  draw();
  if (failure?.rows) focusRow(failure.rows[0]);
}

/** Marks rows once their request has succeeded. An edit meanwhile gives its row a new set, which stays unmarked. */
async function deliver(rows, way, request) {
  const sets = rows.map((row) => row.delivered);
  const answer = await request;
  for (const set of sets) set.add(way);
  return answer;
}

const save = async (force) => download(...(await deliver(job.rows, "saved", job.save(force))));

async function exportCorrections(keep) {
  const rows = corrections().filter((row) => !(keep && row.delivered.has("sent")));
  const pairs = rows.map((row) => [row.language, row.target, row.source, row.text, row.isHtml]);
  const answer = await deliver(rows, keep ? "sent" : "exported", post("corrections", { corrections: JSON.stringify(pairs), keep }));
  if (!keep) download("corrections.csv", answer);
}

function retry(isMended) {
  if (failure && isMended(failure)) failure = null;
  for (const one of tabs.keys()) if (one.error && isMended(one.error)) enqueue(one);
  draw();
}

input.oninput = (event) => change(typed, { text: input.value }, event.isComposing ? null : PAUSE_MS);
input.addEventListener("compositionend", () => change(typed, { text: input.value }, PAUSE_MS));
input.onkeydown = (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key !== "z" || input.value !== replaced?.by) return;
  event.preventDefault();
  replaceText(replaced.was);
};
$("clear").onclick = () => replaceText({ text: "" });
$("undo").onclick = () => replaceText(replaced.was);
$("swap").onclick = () => {
  const text = typed.state === "done" ? typed.translation() : typed.text;
  replaceText({ text, source: typed.target, target: languageOf(typed) });
};
for (const id of ["source", "target", "columns"]) {
  $(id).onchange = () => {
    change(job, { [id]: $(id).value });
    remember(job);
  };
}

$("worst").onchange = () => draw(true);
$("cancel").onclick = () => job.stop();
$("resume").onclick = () => job.run();
$("download").onclick = () => attempt($("download"), () => save(false));
$("remedy").onclick = () => attempt($("download"), () => save(true));
$("export").onclick = () => attempt($("export"), () => exportCorrections(false));
$("send")?.addEventListener("click", () => attempt($("send"), () => exportCorrections(true)));
$("copy").onclick = () => {
  if (!copy(typed.translation(), $("copy"))) return;
  for (const row of typed.rows) row.delivered.add("saved");
  $("copy").textContent = "Copied";
  setTimeout(() => ($("copy").textContent = "Copy"), 1500);
};
$("rows").addEventListener("edit", () => {
  drawTools();
  drawNotices();
});

$("key")?.addEventListener("input", () => {
  clearTimeout(keyTimer);
  keyTimer = setTimeout(() => retry(hadAnotherKey), PAUSE_MS);
});
server.addEventListener("back", () => retry((error) => error.isDown));
addEventListener("beforeunload", (event) => {
  if (corrections().some((row) => !row.delivered.size)) event.preventDefault();
});

$("file").onchange = () => {
  openFiles($("file").files);
  $("file").value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") openFiles(event.dataTransfer.files);
  });
}

addTab(typed);
change(typed, { text: input.value });
