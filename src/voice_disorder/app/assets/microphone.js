// Records uncompressed sound with the browser's speech processing off: noise suppression takes a
// held vowel for noise, and it and the codecs change the very roughness that is being judged.

// Calls onProgress(seconds, peak) as sound comes in. Returns a function that stops and gives a WAV.
export async function openMicrophone(onProgress) {
  const stream = await navigator.mediaDevices.getUserMedia({
    audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
  });
  const context = new AudioContext();
  const release = () => {
    stream.getTracks().forEach((track) => track.stop());
    context.close();
  };
  const blocks = [];
  let length = 0;
  let tap;
  try {
    await context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
    tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
    context.createMediaStreamSource(stream).connect(tap).connect(context.destination);
  } catch (error) {
    release();
    throw error;
  }
  let peak = 0;
  tap.port.onmessage = ({ data }) => {
    blocks.push(data);
    length += data.length;
    peak = Math.max(peak, ...data.map(Math.abs));
    if (blocks.length % 32 === 0) {
      onProgress(length / context.sampleRate, peak);
      peak = 0;
    }
  };
  return () => {
    tap.port.onmessage = null;
    release();
    return new Blob([wavHeader(length, context.sampleRate), ...blocks], { type: "audio/wav" });
  };
}

// For one channel of 32-bit floats.
function wavHeader(length, rate) {
  const text = (word) => new TextEncoder().encode(word);
  return new Blob([
    text("RIFF"), Uint32Array.of(36 + 4 * length), text("WAVE"),
    text("fmt "), Uint32Array.of(16), Uint16Array.of(3, 1),
    Uint32Array.of(rate, 4 * rate), Uint16Array.of(4, 32),
    text("data"), Uint32Array.of(4 * length),
  ]);
}
