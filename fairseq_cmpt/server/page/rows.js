// Shows sentences side by side, and takes their edits. It fires "edit" on the list after each.

import { $, counted, element, fit, fromTemplate, setScript } from "./dom.js";
import { isCorrected, isTranslated } from "./job.js";
import { post } from "./server.js";

const PAGE = 50;  // rows that are added at a time, as a book has too many to lay out
const list = $("rows");
const views = new WeakMap();
const button = (label, onclick) => Object.assign(element("button", "", label), { onclick });
let rows = [];
let shown = PAGE;

/** Shows these rows in this order. A row that stays keeps its element, and so its focus and its undo history. */
export function showRows(wanted, isNewList = false) {
  rows = wanted;
  if (isNewList) shown = PAGE;
  const items = rows.slice(0, shown).map(viewOf);
  const added = items.filter((item) => !item.isConnected);
  const staying = new Set(items);
  for (const item of [...list.children]) if (!staying.has(item)) item.remove();
  items.forEach((item, place) => list.children[place] === item || list.insertBefore(item, list.children[place]));
  rows.slice(0, shown).forEach(refresh);
  fit(...added.flatMap((item) => [...item.querySelectorAll(".text")]));
  $("more").hidden = rows.length <= shown;
}

export function focusRow(row) {
  shown = Math.max(shown, rows.indexOf(row) + 2);
  showRows(rows);
  views.get(row).querySelector("textarea").focus({ preventScroll: true });
  views.get(row).scrollIntoView({ block: "nearest" });
}

function viewOf(row) {
  if (views.has(row)) return views.get(row);
  const item = fromTemplate("row");
  const box = setScript(item.querySelector("textarea"), row.target);
  setScript(item.querySelector(".source"), row.language).append(...withMarks(row.shown, row.kept));
  for (const mark of item.querySelectorAll("code")) mark.onclick = () => insert(row, mark.textContent);
  box.value = row.text;
  box.oninput = () => edit(row, { text: box.value });
  box.onchange = () => check(row);
  box.onkeydown = (event) => {
    // Safari ends an input method's composition before its Enter arrives, which only the code 229 tells.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    edit(row, { isApproved: true });
    const next = rows[rows.indexOf(row) + 1];
    next ? focusRow(next) : check(row);
  };
  item.querySelector(".approve").onclick = () => edit(row, { isApproved: !row.isApproved });
  item.querySelector(".estimate").textContent = row.estimate === null ? "" : Math.round(row.estimate);
  item.querySelector(".estimate").style.setProperty("--share", `${row.estimate}%`);
  views.set(row, item);
  return item;
}

/** The source, with the tags and placeholders that the translation must keep set apart. */
function withMarks(text, kept) {
  const parts = [];
  for (const span of kept) {
    const start = text.indexOf(span);
    if (start < 0) continue;
    parts.push(text.slice(0, start), Object.assign(element("code", "", span), { dir: "ltr", title: "Click to put it into the translation" }));
    text = text.slice(start + span.length);
  }
  return [...parts, text];
}

function edit(row, changes) {
  Object.assign(row, changes, { delivered: new Set() });
  refresh(row);
  fit(views.get(row).querySelector("textarea"));
  if (row.fault) check(row);
  list.dispatchEvent(new Event("edit"));
}

/** The same sentence elsewhere, where it still has the model's translation. */
const repeatsOf = (row) => row.repeats.filter((one) => isTranslated(one) && !isCorrected(one) && one.text !== row.text);

function copyToRepeats(row) {
  for (const one of repeatsOf(row)) {
    Object.assign(one, { text: row.text, fault: row.fault, delivered: new Set() });
    if (views.has(one)) views.get(one).querySelector("textarea").value = row.text;
  }
  showRows(rows);
  fit(...list.querySelectorAll("textarea"));
  views.get(row).querySelector("textarea").focus();
  list.dispatchEvent(new Event("edit"));
}

function insert(row, text) {
  views.get(row).querySelector("textarea").focus();
  document.execCommand("insertText", false, text);  // unlike setting the value, this can be undone
}

function replace(row, text) {
  views.get(row).querySelector("textarea").select();
  insert(row, text);
  check(row);
}

async function check(row) {
  const { text } = row;
  // If the server is away, saving the file checks again.
  const answer = await post("check", { q: row.shown, s: text || " " }).catch(() => null);
  if (!answer || text !== row.text) return;
  row.fault = answer.fault;
  refresh(row);
  list.dispatchEvent(new Event("edit"));
}

function refresh(row) {
  const item = views.get(row);
  const isEdited = row.text !== row.machine;
  const repeats = isEdited ? repeatsOf(row).length : 0;
  const state = JSON.stringify([row.number, row.fault, isEdited, row.isApproved, repeats]);
  if (item.dataset.state === state) return;
  item.dataset.state = state;
  item.className = `row ${row.fault ? "fault" : isCorrected(row) ? "done" : (row.doubts[0]?.severity ?? "")}`;
  item.querySelector(".number").textContent = row.number;
  item.querySelector("textarea").ariaLabel = `Translation ${row.number}`;
  item.querySelector("textarea").ariaInvalid = Boolean(row.fault);
  item.querySelector(".approve").ariaLabel = `Approve translation ${row.number}`;
  item.querySelector(".approve").ariaPressed = Boolean(row.isApproved);
  item.querySelector(".estimate").style.visibility = isEdited ? "hidden" : "";  // it is of the model's words
  const notes = row.doubts.filter(({ severity }) => !isEdited || severity !== "note").map(({ severity, text }) => element("li", `doubt ${severity}`, text));
  if (row.fault) notes.unshift(element("li", "fault", `The translation ${row.fault}.`));
  if (row.match) notes.push(matchNote(row));
  if (isEdited) notes.push(element("li", "", "Edited.", button("Restore", () => replace(row, row.machine))));
  if (repeats) notes.at(-1).append(button(`Use in ${counted(repeats, "repeat")}`, () => copyToRepeats(row)));
  item.querySelector(".notes").replaceChildren(...notes);
  fit(...item.querySelectorAll(".notes .text"));
}

function matchNote(row) {
  const { percent, source, translation } = row.match;
  const texts = [[source, row.language], [translation, row.target]].map(([text, code]) => setScript(element("div", "text", text), code));
  const use = button("Use", () => replace(row, translation));
  return element("li", "match", element("p", "", `${percent}% match in the memory`, use), ...texts);
}

function showMore() {
  shown += PAGE;
  showRows(rows);
}

$("more").onclick = showMore;
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showMore(), { rootMargin: "600px" }).observe($("more"));

let width = innerWidth;  // a phone's keyboard changes only the height
addEventListener("resize", () => width !== (width = innerWidth) && fit(...document.querySelectorAll(".text")));
