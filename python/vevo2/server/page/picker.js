// A place to drop, upload or record audio.

export function playFrom(audio, blob) {
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(blob);
}

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("a browser records only on localhost or over HTTPS");
  // A call's processing would colour the voice, and take a hummed note for noise.
  const audio = { echoCancellation: false, noiseSuppression: false };
  return navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`the microphone cannot be used: ${error.message}`);
  });
}

export class Picker {
  file = null;
  #element;
  #recorder = null;
  #onPick;

  constructor(element, prompt, { onPick = () => {}, onError }) {
    this.#element = element;
    this.#onPick = onPick;
    element.append(document.getElementById("picker").content.cloneNode(true));
    this.#part(".chosen").textContent = prompt;
    const input = this.#part("input");
    this.#part(".choose").onclick = () => input.click();
    this.#part(".record").onclick = () => this.#toggleRecording().catch(onError);
    input.onchange = () => {
      this.pick(input.files[0]);
      input.value = ""; // so that the same file can be chosen again
    };
    element.ondragover = () => element.classList.add("target");
    element.ondragleave = () => element.classList.remove("target");
    element.ondrop = (event) => {
      element.classList.remove("target");
      this.pick(event.dataTransfer.files[0]);
    };
  }

  get isRecording() {
    return this.#recorder !== null;
  }

  #part(selector) {
    return this.#element.querySelector(selector);
  }

  pick(file) {
    if (!file) return;
    this.file = file;
    this.#element.classList.add("filled");
    this.#part(".chosen").textContent = file.name;
    this.#part("audio").hidden = false;
    playFrom(this.#part("audio"), file);
    this.#onPick();
  }

  stopRecording() {
    this.#recorder?.stop();
  }

  async #toggleRecording() {
    if (this.isRecording) return this.stopRecording();
    const button = this.#part(".record");
    button.disabled = true;
    const microphone = await openMicrophone().finally(() => (button.disabled = false));
    const show = (recorder) => {
      this.#recorder = recorder;
      button.textContent = recorder ? "Stop" : "Record";
      button.classList.toggle("live", this.isRecording);
    };
    show(new MediaRecorder(microphone));
    this.#recorder.ondataavailable = ({ data }) => {
      microphone.getTracks().forEach((track) => track.stop());
      show(null);
      this.pick(new File([data], "Your recording", { type: data.type }));
    };
    this.#recorder.start();
  }
}
