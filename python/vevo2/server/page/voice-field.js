// A menu of the server's voices, with a place to add one.

import * as api from "./api.js";
import { fromTemplate, labelled } from "./fields.js";
import { Picker } from "./picker.js";

// No voice's name can hold a slash.
const OWN_SAMPLE = "/sample";
const NO_VOICE = "/none";

export class VoiceField {
  element = fromTemplate("voice-field");
  #menu = this.#part("select");
  #voices = [];
  #required = false;

  // `attempt` wraps a handler so that its failure is shown; `reload` lists the voices again.
  constructor(name, schema, { attempt, onError, reload }) {
    Object.assign(this, { name, usual: schema.default, transcript: schema["x-transcript"] });
    this.element.id = `${name}-field`;
    labelled(this.#part(".title"), this.#menu, name, schema.title);
    labelled(this.#part(".words label"), this.#part("textarea"), `${name}-words`, "What the sample says");
    labelled(this.#part(".keep label"), this.#part(".keep input"), `${name}-name`, "Keep it as");
    const onPick = () => this.showVoices(this.#voices, OWN_SAMPLE);
    this.picker = new Picker(this.#part(".picker"), "Or drop 5 to 15 s of a new voice", { onPick, onError });

    const save = attempt(async () => {
      const [title, transcript] = [this.#part(".keep input").value, this.#part("textarea").value];
      const voice = await api.addVoice({ name: title, audio_sample: this.picker.file, transcript });
      await reload();
      this.showVoices(this.#voices, voice.id);
    });
    this.#part(".save").onclick = save;
    this.#part(".keep input").onkeydown = (event) => {
      if (event.key === "Enter") save(event);
    };
    this.#part(".remove").onclick = attempt(async () => {
      if (!confirm(`Remove the voice ${this.#menu.value} for good?`)) return;
      await api.removeVoice(this.#menu.value);
      await reload();
    });
    this.#menu.onchange = () => this.#showChoice();
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  // One field serves every task that has it, and only some of them can do without it.
  set required(required) {
    this.#required = required;
    this.showVoices(this.#voices);
  }

  showVoices(voices, chosen = this.#menu.value) {
    this.#voices = voices;
    const options = voices.map(({ id, name, error }) => new Option(error ? `${name} (damaged)` : name, id));
    if (!this.usual) options.unshift(new Option(this.#required ? "Choose one" : "The voice's own", NO_VOICE));
    if (this.picker.file) options.push(new Option(`New: ${this.picker.file.name}`, OWN_SAMPLE));
    this.#menu.replaceChildren(...options);
    this.#menu.value = options.some((option) => option.value === chosen) ? chosen : (this.usual ?? NO_VOICE);
    this.#showChoice();
  }

  #showChoice() {
    const chosen = this.#voices.find((voice) => voice.id === this.#menu.value);
    this.#part(".stack").hidden = this.#menu.value !== OWN_SAMPLE;
    this.#part(".remove").hidden = !chosen || chosen.bundled;
  }

  read() {
    const chosen = this.#menu.value;
    if (chosen === OWN_SAMPLE) return { [this.name]: this.picker.file, [this.transcript]: this.#part("textarea").value };
    if (chosen === NO_VOICE && this.#required) throw new Error(`choose, drop or record the ${this.name}`);
    return chosen === NO_VOICE ? {} : { [this.name]: chosen };
  }
}
