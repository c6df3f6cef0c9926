// Runs an export's sampler.onnx. Copy this file into an app of your own.
import { InferenceSession, Tensor } from "onnxruntime-web";

export class Sampler {
  // `manifest` is the parsed manifest.json, and `model` the bytes of sampler.onnx.
  static async open(manifest, model) {
    return new Sampler(manifest, await InferenceSession.create(model));
  }

  constructor(manifest, session) {
    this.manifest = manifest;
    this.session = session;
  }

  // Standard normal, by the Box-Muller transform.
  noise() {
    return Float32Array.from(
      { length: this.manifest.latent_dim },
      () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random()),
    );
  }

  // x, y, z, x, y, z, ... `label` is a place in the manifest's class_names, if it has any.
  async points(noise, label) {
    const inputs = { noise: new Tensor("float32", noise, [1, noise.length]) };
    if (this.session.inputNames.includes("label")) {
      inputs.label = new Tensor("int64", [BigInt(label)], [1]);
    }
    return (await this.session.run(inputs)).points.data;
  }
}

// Along a quarter circle the noise stays standard normal, so each shape is as likely as the ends.
export function between(start, end, share) {
  const angle = (share * Math.PI) / 2;
  return start.map((value, k) => Math.cos(angle) * value + Math.sin(angle) * end[k]);
}

// In the points' own precision, which survey coordinates need.
export function plyOf(points) {
  const type = points instanceof Float64Array ? "double" : "float";
  const header = [
    "ply",
    "format binary_little_endian 1.0",
    `element vertex ${points.length / 3}`,
    ...["x", "y", "z"].map((axis) => `property ${type} ${axis}`),
    "end_header\n",
  ];
  return new Blob([header.join("\n"), points]);
}
