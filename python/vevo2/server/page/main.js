// What each of the page's buttons does.

import * as api from "./api.js";
import { Form } from "./form.js";
import { playFrom } from "./picker.js";
import { Waveform } from "./waveform.js";

const STAGES = {
  download: "Downloading",
  load: "Loading",
  ar: "Generating codes",
  flow: "Rendering",
  vocoder: "Rendering",
};

const element = (id) => document.getElementById(id);
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const waveform = new Waveform(element("waveform"), element("player"));
const form = new Form({ attempt, onError: showError });
let running = null;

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

async function connect() {
  await form.load();
  api.useKey(element("key").value.trim());
  const [model] = await api.list("models");
  element("unlock").hidden = true;
  element("model").textContent = model.id;
  element("model").hidden = false;
  element("demo").hidden = model.id !== "mini";
  await form.loadVoices();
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
  const { task, fields } = form.read();
  showRunning(new AbortController());
  showProgress("Waiting for the server");
  try {
    const { sound, seed, mismatches } = await api.run(task, fields, running.signal, progressFollower());
    const seconds = await waveform.show(sound);
    playFrom(element("player"), sound);
    element("download").href = element("player").src;
    element("download").download = `${task}-${seed}.${fields.response_format}`;
    const doubts = mismatches.map(({ start, heard }) => `. At ${start.toFixed(1)} s, Whisper heard “${heard}”`);
    element("facts").textContent = `${seconds.toFixed(1)} s, seed ${seed}${doubts.join("")}`;
    element("nothing-yet").hidden = true;
    element("result").hidden = false;
    element("result").scrollIntoView({ block: "nearest" });
  } finally {
    showRunning(null);
  }
}

element("request").onsubmit = attempt(generate);
element("unlock").onsubmit = attempt(connect);
element("cancel").onclick = () => running.abort();
// A file that misses its target must not take the page's place.
window.ondragover = window.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
attempt(connect)();
