// Hands the microphone's samples to the page, 16 bits each, about ten times a second.
registerProcessor("capture", class extends AudioWorkletProcessor {
  held = [];

  process([[samples]]) {
    for (const sample of samples ?? []) this.held.push(Math.max(-32768, Math.min(32767, Math.round(sample * 32768))));
    if (this.held.length >= sampleRate / 10) this.port.postMessage(Int16Array.from(this.held.splice(0)));
    return true;
  }
});
