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
  const response = await fetch(path, { headers, ...settings }).catch((error) => {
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

// Each task's name, label and summary, and its fields' schemas by name.
export async function tasks() {
  const { paths } = await (await call("openapi.json")).json();
  const routes = Object.entries(paths).filter(([path]) => path.startsWith("/v1/tasks/"));
  return routes.map(([, { post }]) => {
    const { properties, required } = post.requestBody.content["multipart/form-data"].schema;
    for (const [name, field] of Object.entries(properties)) field.required = required.includes(name);
    return { name: post.operationId, label: post.summary, about: post.description, fields: properties };
  });
}

export async function list(path) {
  return (await (await call(`v1/${path}`)).json()).data;
}

export async function addVoice(fields) {
  return (await call("v1/audio/voices", { method: "POST", body: formOf(fields) })).json();
}

export function removeVoice(name) {
  return call(`v1/audio/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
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

export async function run(task, fields, signal, onProgress) {
  const body = formOf({ ...fields, stream_format: "progress" });
  const response = await call(`v1/tasks/${task}`, { method: "POST", body, signal });
  const blocks = [];
  for await (const event of eventsOf(response)) {
    if (event.type === "error") throw new Error(event.error.message);
    if (event.type === "progress") onProgress(event);
    if (event.type === "speech.audio.delta") {
      blocks.push(Uint8Array.from(atob(event.audio), (character) => character.charCodeAt(0)));
    }
    if (event.type === "speech.audio.done") {
      return { ...event, sound: new Blob(blocks, { type: `audio/${fields.response_format}` }) };
    }
  }
  throw new Error(BROKEN);
}
