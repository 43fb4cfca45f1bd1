// Small helpers. Users' text only ever enters the page as text nodes and values, so it is never read as markup.

export const $ = (id) => document.getElementById(id);
export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
export const optionOf = (select, code) => [...select.options].find((option) => option.value === code);
export const figure = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Gives a box its language's font and direction. */
export function setScript(box, code) {
  const flow = optionOf($("source"), code)?.dataset.flow;
  box.lang = code ?? "";
  box.dir = flow === "rtl" ? "rtl" : flow ? "ltr" : "auto";
  box.classList.toggle("vertical", flow === "vertical");
  return box;
}

/** Makes boxes tall enough for their text. Vertical text needs longer columns, until they all fit side by side. */
export function fit(...boxes) {
  const { scrollY } = window;
  for (const box of boxes) box.style.height = "";
  for (let tries = 0; boxes.length && tries < 9; tries++) {
    const heights = boxes.map(heightNeeded);  // all are measured first, so that the page is laid out once
    boxes = boxes.filter((box, place) => heights[place] && (box.style.height = `${heights[place]}px`));
  }
  if (window.scrollY !== scrollY) scrollTo(0, scrollY);
}

function heightNeeded({ scrollWidth, clientWidth, scrollHeight, clientHeight }) {
  if (scrollWidth > clientWidth + 1) return clientHeight * Math.max(scrollWidth / clientWidth, 1.1);
  return scrollHeight > clientHeight + 1 ? scrollHeight : 0;
}

export function download(name, blob) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** navigator.clipboard is missing on a phone that reaches the server by plain HTTP. */
export function copy(text, button) {
  getSelection().selectAllChildren(button);  // Safari copies only if something is selected
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  getSelection().removeAllRanges();
  return isCopied;
}
