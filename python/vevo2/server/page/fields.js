// A form's fields, made from the server's schema. Each has an `element`, and `read()` for its values.

import { Picker } from "./picker.js";

export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

export function labelled(label, control, id, text) {
  label.htmlFor = control.id = id;
  label.prepend(text);
}

export class TextField {
  element = fromTemplate("text-field");
  #box = this.element.querySelector("textarea");

  constructor(name, { title, required }, rows) {
    Object.assign(this, { name, title, required });
    labelled(this.element.querySelector("label"), this.#box, name, title);
    this.element.querySelector("small").hidden = required;
    this.#box.rows = rows;
  }

  read() {
    if (this.required && !this.#box.value.trim()) throw new Error(`fill in “${this.title}”`);
    return { [this.name]: this.#box.value };
  }
}

export class RecordingField {
  element = fromTemplate("recording-field");

  constructor(name, { title }, onError) {
    this.name = this.element.id = name;
    this.element.querySelector("h2").textContent = title;
    this.picker = new Picker(this.element.querySelector(".picker"), "Drop audio here", { onError });
  }

  read() {
    if (!this.picker.file) throw new Error(`drop, upload or record the ${this.name}`);
    return { [this.name]: this.picker.file };
  }
}

export class ControlField {
  element = document.createElement("label");
  #control;

  constructor(name, { title, description = "", enum: choices, default: usual, type }) {
    this.name = name;
    this.#control = document.createElement(choices ? "select" : "input");
    if (choices) this.#control.append(...choices.map((word) => new Option(word, word, word === usual, word === usual)));
    else if (type === "boolean") this.#control.type = "checkbox";
    else this.#control.placeholder = usual ?? "auto";
    this.element.title = description;
    this.element.append(title, this.#control);
  }

  read() {
    const { type, checked, value } = this.#control;
    return { [this.name]: type === "checkbox" ? String(checked) : value };
  }
}
