// The form: which fields a task has, and what each button does.

import * as api from "./api.js";
import { Picker, playFrom } from "./picker.js";
import { Waveform } from "./waveform.js";

// `recording` and `voice` are the fields that the two pickers fill.
const TASKS = {
  synthesize: { about: "Speak a text in any voice.", text: "Text", voice: "voice" },
  convert: {
    about: "Put speech or song into another voice. With its words, into that voice's style too.",
    text: "Its words (optional)",
    recording: "source",
    voice: "voice",
  },
  edit: {
    about: "Change a recording's words, and keep its voice and melody.",
    text: "What it should say",
    recording: "source",
  },
  restyle: {
    about: "Keep a recording's words, melody and voice, and take the style of another.",
    text: "Its words",
    recording: "source",
    voice: "style",
  },
  sing: {
    about: "Sing lyrics to a hummed, sung or played melody. Past 30 s, paste LRC or SRT lyrics.",
    text: "Lyrics",
    recording: "melody",
    voice: "voice",
  },
};
const STAGES = {
  download: "Downloading",
  load: "Loading",
  ar: "Generating codes",
  flow: "Rendering",
  vocoder: "Rendering",
};
const OWN_SAMPLE = ""; // the voice menu's value for it

const element = (id) => document.getElementById(id);
const form = element("request");
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const waveform = new Waveform(element("waveform"), element("player"));
const recording = new Picker(element("recording"), "Drop audio here", { onError: showError });
const sample = new Picker(element("sample"), "Or drop 5 to 15 s of a new voice", {
  onPick: () => showVoices(OWN_SAMPLE),
  onError: showError,
});
let voices = [];
let running = null;
let shownTask = form.task.value;
const texts = {}; // by task: a text to speak must not become the words of a source

function showError(error) {
  if (error.name === "AbortError") return;
  if (error instanceof api.KeyNeeded) element("unlock").hidden = false;
  element("error").textContent = capitalised(error.message);
  element("error").hidden = false;
  element("error").scrollIntoView({ block: "nearest" });
}

// Wraps a handler so that its failure is shown.
function attempt(action) {
  return async (event) => {
    event?.preventDefault();
    element("error").hidden = true;
    await action().catch(showError);
  };
}

function showForm() {
  if (shownTask !== form.task.value) {
    texts[shownTask] = element("text").value;
    shownTask = form.task.value;
    element("text").value = texts[shownTask] ?? "";
  }
  const task = TASKS[shownTask];
  element("about").textContent = task.about;
  element("text-label").textContent = task.text;
  element("text").rows = task.recording ? 2 : 5;
  element("recording-label").textContent = capitalised(task.recording ?? "");
  element("voice-label").textContent = capitalised(task.voice ?? "");
  element("recording-field").hidden = !task.recording;
  element("source-text-field").hidden = task !== TASKS.edit;
  element("voice-field").hidden = !task.voice;
  element("shift-field").hidden = !(task.recording && task.voice);
  if (!task.recording) recording.stopRecording();
  if (!task.voice) sample.stopRecording();
  const chosen = voices.find((voice) => voice.id === element("voice").value);
  element("new-voice").hidden = Boolean(chosen) || !sample.file;
  element("remove-voice").hidden = !chosen || chosen.bundled;
}

function showVoices(chosen) {
  const options = voices.map((voice) => new Option(voice.error ? `${voice.name} (damaged)` : voice.name, voice.id));
  if (sample.file) options.push(new Option(`New: ${sample.file.name}`, OWN_SAMPLE));
  options.forEach((option) => (option.selected = option.value === chosen));
  element("voice").replaceChildren(...options);
  showForm();
}

async function loadVoices(chosen) {
  voices = await api.list("audio/voices");
  showVoices(chosen);
}

async function connect() {
  api.useKey(element("key").value.trim());
  const [model] = await api.list("models");
  element("unlock").hidden = true;
  element("model").textContent = model.id;
  element("model").hidden = false;
  element("demo").hidden = model.id !== "mini";
  await loadVoices("ljspeech");
}

function fieldsOf(task) {
  if (recording.isRecording || sample.isRecording) throw new Error("stop the recording first");
  if (task.recording && !recording.file) throw new Error(`drop, upload or record the ${task.recording}`);
  const fields = { text: element("text").value };
  if (task !== TASKS.convert && !fields.text.trim()) throw new Error(`fill in “${task.text}”`);
  for (const option of element("options").querySelectorAll("label:not([hidden]) [name]")) {
    fields[option.name] = option.value;
  }
  if (task.recording) fields[task.recording] = recording.file;
  if (task === TASKS.edit) fields.source_text = element("source-text").value;
  if (task.voice) {
    fields[task.voice] = element("voice").value || sample.file;
    if (!element("voice").value) fields[`${task.voice}_text`] = element("voice-text").value;
  }
  return fields;
}

function showProgress(label, done, total) {
  element("stage").textContent = label;
  if (total) element("progress").value = done / total;
  else element("progress").removeAttribute("value");
}

function progressFollower() {
  let part = "";
  return ({ stage, done, total }) => {
    if (stage !== "parts") showProgress((STAGES[stage] ?? "Listening") + part, done, total);
    else if (done < total) part = `, part ${done + 1} of ${total}`;
  };
}

function showRunning(controller) {
  running = controller;
  element("generate").disabled = Boolean(running);
  element("working").hidden = element("cancel").hidden = !running;
}

async function generate() {
  const task = form.task.value;
  const fields = fieldsOf(TASKS[task]);
  showRunning(new AbortController());
  showProgress("Waiting for the server");
  try {
    const { sound, seed } = await api.perform(task, fields, running.signal, progressFollower());
    const seconds = await waveform.show(sound);
    playFrom(element("player"), sound);
    element("download").href = element("player").src;
    element("download").download = `${task}-${seed}.${fields.response_format}`;
    element("facts").textContent = `${seconds.toFixed(1)} s, seed ${seed}`;
    element("nothing-yet").hidden = true;
    element("result").hidden = false;
    element("result").scrollIntoView({ block: "nearest" });
  } finally {
    showRunning(null);
  }
}

async function saveVoice() {
  const name = element("voice-name").value;
  const voice = await api.addVoice({ name, audio_sample: sample.file, transcript: element("voice-text").value });
  await loadVoices(voice.id);
}

async function removeVoice() {
  const name = element("voice").value;
  if (!confirm(`Remove the voice ${name} for good?`)) return;
  await api.removeVoice(name);
  await loadVoices("ljspeech");
}

form.onchange = showForm;
form.onsubmit = attempt(generate);
element("unlock").onsubmit = attempt(connect);
element("save-voice").onclick = attempt(saveVoice);
element("remove-voice").onclick = attempt(removeVoice);
element("cancel").onclick = () => running.abort();
element("voice-name").onkeydown = (event) => {
  if (event.key === "Enter") attempt(saveVoice)(event);
};
// A file that misses its target must not take the page's place.
window.ondragover = window.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
showForm();
attempt(connect)();
