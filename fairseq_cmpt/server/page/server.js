// Requests to the server. Addresses are relative, as a proxy may serve the page under any path.

import { $ } from "./dom.js";

const RETRY_MS = 1500;
const apiKey = () => $("key")?.value ?? "";
let isWatching = false;

/** Fires "back" when a server that did not answer does so again. */
export const server = new EventTarget();

/** Returns the answer's JSON, or a file. A refusal is thrown, with the fields of its answer. */
export async function post(route, fields, signal) {
  const all = { ...fields, api_key: apiKey() };
  const body = fields.file ? form(all) : JSON.stringify(all);
  let response, answer;
  try {
    response = await fetch(`desk/${route}`, { method: "POST", body, signal });
    answer = await (response.headers.get("content-type") === "application/json" ? response.json() : response.blob());
  } catch {
    signal?.throwIfAborted();
  }
  if (answer && response.ok) return answer;
  if (all.api_key !== apiKey()) return post(route, fields, signal);  // it was still being typed
  const failure = (message, details) => Object.assign(new Error(message), details, { apiKey: all.api_key });
  if (answer?.error) throw failure(answer.error, answer);
  if (answer && response.status < 500) throw failure(`The server answered ${response.status}.`);
  watch();
  throw failure("The server does not answer. Your work is kept until it is back.", { isDown: true });
}

export const hadAnotherKey = (error) => "apiKey" in error && error.apiKey !== apiKey();

function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return body;
}

async function watch() {
  if (isWatching) return;
  isWatching = true;
  do await new Promise((wake) => setTimeout(wake, RETRY_MS));
  while (!(await fetch("health", { cache: "no-store" }).catch(() => null))?.ok);
  isWatching = false;
  server.dispatchEvent(new Event("back"));
}
