// The server's API. Every failure becomes an Error whose message can be shown.

export class KeyNeeded extends Error {}

let key = "";

export function useKey(value) {
  if (!/^[!-~]*$/.test(value)) throw new Error("an API key is ASCII, with no spaces");
  key = value;
}

function inWords(error, message) {
  return error.name === "AbortError" ? error : new Error(message);
}

async function call(path, settings = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(`v1/${path}`, { headers, ...settings }).catch((error) => {
    throw inWords(error, "the server cannot be reached");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `the server answered ${response.status}`;
  throw response.status === 401 ? new KeyNeeded(message) : new Error(message);
}

function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value instanceof Blob || value?.trim()) form.append(name, value);
  }
  return form;
}

export async function list(path) {
  return (await (await call(path)).json()).data;
}

export async function addVoice(fields) {
  return (await call("audio/voices", { method: "POST", body: formOf(fields) })).json();
}

export function removeVoice(name) {
  return call(`audio/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
}

const BROKEN = "the connection broke before the sound was complete";

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch((error) => {
      throw inWords(error, BROKEN);
    });
    if (done) return;
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    for (const event of events) yield JSON.parse(event.slice("data: ".length));
  }
}

export async function perform(task, fields, signal, onProgress) {
  const body = formOf({ ...fields, stream_format: "progress" });
  const response = await call(`tasks/${task}`, { method: "POST", body, signal });
  const blocks = [];
  for await (const event of eventsOf(response)) {
    if (event.type === "error") throw new Error(event.error.message);
    if (event.type === "progress") onProgress(event);
    if (event.type === "speech.audio.delta") {
      blocks.push(Uint8Array.from(atob(event.audio), (character) => character.charCodeAt(0)));
    }
    if (event.type === "speech.audio.done") {
      return { sound: new Blob(blocks, { type: `audio/${fields.response_format}` }), seed: event.seed };
    }
  }
  throw new Error(BROKEN);
}
