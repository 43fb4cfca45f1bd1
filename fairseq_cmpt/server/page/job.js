// A text or a file on the desk: its sentences, their translations, and how far it has got.

import { $, figure } from "./dom.js";
import { post } from "./server.js";

const BATCH = { sentences: 50, characters: 4000 };  // small enough for steady progress, and to fill the model's batches

// A row is a sentence as desk/open_text gives it, with what desk/translate adds. The page adds `text`, `isApproved`, `fault`,
// `repeats` (all rows with its source), and `delivered` (the ways in which it has left the page since its last edit).
export const isTranslated = (row) => "machine" in row;
export const isCorrected = (row) => Boolean(row.isApproved) || row.text !== row.machine;

export class Job {
  text = "";
  columns = "";
  rows = [];
  opened = null;  // the server's answer, once `rows` are those of the present text and languages
  error = null;
  state = "done";  // or "running" or "stopped"
  #known = new Map();  // rows by key, so that an edit outlives a change to the text around it, or to the languages
  #request;
  #content;

  constructor(onChange, source, target, file = null) {
    Object.assign(this, { onChange, source, target, file });
  }

  get corrected() {
    return [...this.#known.values()].filter((row) => isCorrected(row) && row.text.trim());
  }

  /** Forgets the sentences, as the text or the languages have changed. They stay in view until `run` has new ones. */
  reset() {
    this.#request?.abort();
    Object.assign(this, { opened: null, error: null, state: "running" });
  }

  stop() {
    this.#request?.abort();
    this.state = "stopped";
    this.onChange();
  }

  /** Translates what is still untranslated. */
  async run() {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    Object.assign(this, { error: null, state: "running" });
    this.onChange();
    try {
      if (!this.opened) await this.#open(signal);
      while (await this.#translateSome(this.rows, this.opened, signal)) this.onChange();
      this.state = "done";
    } catch (error) {
      if (signal.aborted) return;
      Object.assign(this, { error, state: "stopped", rows: this.opened ? this.rows : [] });
    }
    this.onChange();
  }

  /** The translation of a typed text, with its line breaks. */
  translation() {
    const lines = this.text.split("\n");
    for (const { line } of this.rows) lines[line - 1] = "";
    for (const row of this.rows) lines[row.line - 1] += row.before + row.text + (row.after ?? row.space);
    return lines.join("\n");
  }

  /** Returns the name and the content of the translation. Without `force`, sentences that break a file are refused. */
  async save(force) {
    if (!this.file) return [`translation_${this.target}.txt`, new Blob([this.translation()])];
    const { rows, opened } = this;
    const sentences = rows.map((row) => [row.segment, row.source, row.before, row.text, row.after ?? row.space, isCorrected(row)]);
    try {
      return [opened.name, await post("save", { ...(await this.#fields()), sentences: JSON.stringify(sentences), force })];
    } catch (error) {
      if (error.faults) error.rows = Object.entries(error.faults).map(([place, fault]) => Object.assign(rows[place], { fault }));
      throw error;
    }
  }

  async #fields() {
    const { file, text, source, target, columns } = this;
    if (!file) {
      const { limit } = $("input").dataset;
      if ([...text].length > limit) throw new Error(`The text has over ${figure(+limit)} characters. Open it as a file.`);
      return { q: text, source, target };
    }
    const { megabytes } = $("file").dataset;
    if (file.size >= megabytes * 1e6) throw new Error(`${file.name} is over ${megabytes} MB. Use cmpt translate for it.`);
    // A copy, as the browser cannot read a file again once it has changed on disk.
    this.#content ??= new File([await file.arrayBuffer()], file.name);
    return { file: this.#content, source, target, columns };
  }

  async #open(signal) {
    const isEmpty = !this.file && !this.text.trim();
    const route = this.file ? "open_file" : "open_text";
    const opened = isEmpty ? { sentences: [] } : await post(route, await this.#fields(), signal);
    const repeats = new Map();
    const rows = opened.sentences.map((sentence) => {
      const same = JSON.stringify([sentence.source, sentence.language, this.target]);
      const alike = repeats.get(same) ?? repeats.set(same, []).get(same);
      const key = same + alike.length;
      const known = this.#known.get(key);
      const isKept = known && (isCorrected(known) || (known.after === null) === (sentence.after === null));
      const row = isKept ? known : { key, target: this.target, isHtml: opened.isHtml, delivered: new Set() };
      alike.push(row);
      return Object.assign(row, sentence, { repeats: alike });
    });
    if (!this.file) await this.#translateSome(rows, opened, signal);  // or the desk would blink at each key
    signal.throwIfAborted();
    this.#known = new Map([...this.corrected, ...rows].map((row) => [row.key, row]));
    Object.assign(this, { rows, opened });
    this.onChange();
  }

  async #translateSome(rows, { source, isHtml }, signal) {
    let room = BATCH.characters;
    const waiting = rows.filter((row) => !isTranslated(row)).slice(0, BATCH.sentences);
    const batch = waiting.filter((row, place) => (room -= row.source.length) > 0 || !place);
    if (!batch.length) return false;
    const found = await post("translate", { q: batch.map((row) => row.source), source, target: this.target, isHtml }, signal);
    batch.forEach((row, place) => {
      // Before another sentence, one may need a space, or a stop that the model left out.
      const { gap } = found[place];
      const machine = found[place].machine + (row.after === null ? gap.trim() : "");
      Object.assign(row, found[place], { machine, text: machine, space: gap.trim() ? "" : gap });
    });
    return true;
  }
}
