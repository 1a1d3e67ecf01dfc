// A sound's peaks on a canvas, which follows a player and seeks in it.

const BAR = 3; // CSS pixels, with its gap
const PEAKS = 2000;
const RATE = 8000; // enough for an outline, and an hour of it fits in memory

export class Waveform {
  #canvas;
  #player;
  #peaks = [];

  constructor(canvas, player) {
    this.#canvas = canvas;
    this.#player = player;
    new ResizeObserver(() => this.#draw()).observe(canvas);
    player.ontimeupdate = () => this.#draw();
    canvas.onclick = ({ offsetX }) => {
      if (player.duration) player.currentTime = (player.duration * offsetX) / canvas.clientWidth;
    };
  }

  // Returns the sound's length in seconds.
  async show(blob) {
    const sound = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await blob.arrayBuffer());
    const samples = sound.getChannelData(0);
    const peaks = new Float32Array(PEAKS);
    for (let i = 0; i < samples.length; i++) {
      const at = Math.floor((i * PEAKS) / samples.length);
      peaks[at] = Math.max(peaks[at], Math.abs(samples[i]));
    }
    const highest = Math.max(...peaks) || 1;
    this.#peaks = peaks.map((peak) => peak / highest);
    this.#draw();
    return sound.duration;
  }

  #draw() {
    const canvas = this.#canvas;
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const played = (width * this.#player.currentTime) / this.#player.duration;
    for (let x = 0; x < width; x += BAR) {
      const peaks = this.#peaks.slice((x * PEAKS) / width, ((x + BAR) * PEAKS) / width);
      const size = Math.max(1, 0.85 * height * Math.max(0, ...peaks));
      context.fillStyle = style.getPropertyValue(x < played ? "--accent" : "--wave");
      context.fillRect(x, (height - size) / 2, BAR - 1, size);
    }
  }
}
