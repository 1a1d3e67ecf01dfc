// The request's form: a tab for each task that the server describes, and that task's fields.

import * as api from "./api.js";
import { ControlField, RecordingField, TextField, fromTemplate } from "./fields.js";
import { VoiceField } from "./voice-field.js";

const PLAYABLE = ["wav", "mp3", "flac", "opus"];
const SET_BY_THE_PAGE = ["model", "stream_format"];
const element = (id) => document.getElementById(id);

export class Form {
  #handlers;
  #task = null;
  #shown = [];
  #made = new Map();
  #voices = [];

  constructor(handlers) {
    this.#handlers = { ...handlers, reload: () => this.loadVoices() };
  }

  async load() {
    if (this.#task) return;
    const tasks = await api.tasks();
    const tabs = tasks.map((task, index) => {
      const tab = fromTemplate("task");
      tab.append(task.label);
      Object.assign(tab.control, { checked: index === 0, onchange: () => this.#show(task) });
      return tab;
    });
    element("tasks").replaceChildren(...tabs);
    this.#show(tasks[0]);
  }

  async loadVoices() {
    this.#voices = await api.list("audio/voices");
    for (const field of this.#made.values()) field.showVoices?.(this.#voices);
  }

  #make(task, name, schema) {
    switch (schema["x-kind"]) {
      case "text":
      case "replacements":
        return new TextField(name, schema, Object.keys(task.fields)[0] === name ? 5 : 2);
      case "recording":
        return new RecordingField(name, schema, this.#handlers.onError);
      case "voice": {
        const field = new VoiceField(name, schema, this.#handlers);
        field.showVoices(this.#voices);
        return field;
      }
      default:
        return new ControlField(name, name === "response_format" ? { ...schema, enum: PLAYABLE } : schema);
    }
  }

  // Tasks share their fields, but not their texts: one to speak must not become a source's words.
  #field(task, name, schema) {
    const key = schema["x-kind"] === "text" ? `${task.name}.${name}` : name;
    if (!this.#made.has(key)) this.#made.set(key, this.#make(task, name, schema));
    return Object.assign(this.#made.get(key), { required: schema.required });
  }

  #show(task) {
    const wanted = Object.entries(task.fields).filter(
      ([name, schema]) => schema["x-kind"] !== "voice_detail" && !SET_BY_THE_PAGE.includes(name),
    );
    const fields = wanted.map(([name, schema]) => this.#field(task, name, schema));
    for (const field of this.#shown) if (!fields.includes(field)) field.picker?.stopRecording();
    [this.#task, this.#shown] = [task, fields];
    const elementsOf = (...kinds) =>
      fields.filter((field) => kinds.includes(field.constructor)).map((field) => field.element);
    element("about").textContent = task.about;
    element("inputs").replaceChildren(...elementsOf(RecordingField, TextField));
    element("voices").replaceChildren(...elementsOf(VoiceField));
    element("voices").hidden = !element("voices").children.length;
    element("options").replaceChildren(...elementsOf(ControlField));
  }

  read() {
    if (!this.#task) throw new Error("the server cannot be reached");
    if (this.#shown.some((field) => field.picker?.isRecording)) throw new Error("stop the recording first");
    return { task: this.#task.name, fields: Object.assign({}, ...this.#shown.map((field) => field.read())) };
  }
}
