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
    return (await this.session.run(inputsFor(this.session, noise, label))).points.data;
  }

  // Along a quarter circle the noise stays standard normal, so each shape is as likely as the ends.
  between(start, end, share, label) {
    const angle = (share * Math.PI) / 2;
    return this.points(mixed(start, Math.cos(angle), end, Math.sin(angle)), label);
  }

  release() {
    return this.session.release();
  }
}

// For an export that has prior.onnx. Its sampler jumps from shape to shape as the noise changes, so
// this glides between latent vectors instead.
export class GlidingSampler extends Sampler {
  // `prior` and `decoder` are the bytes of prior.onnx and decoder.onnx.
  static async open(manifest, prior, decoder) {
    const sampler = new GlidingSampler(manifest, await InferenceSession.create(decoder));
    sampler.prior = await InferenceSession.create(prior);
    return sampler;
  }

  points(noise, label) {
    return this.between(noise, noise, 0, label);
  }

  async between(start, end, share, label) {
    const latent = async (noise) => (await this.prior.run(inputsFor(this.prior, noise, label))).z.data;
    const z = mixed(await latent(start), 1 - share, await latent(end), share);
    return (await this.session.run({ z: new Tensor("float32", z, [1, z.length]) })).points.data;
  }

  async release() {
    await this.prior.release();
    await super.release();
  }
}

function inputsFor(session, noise, label) {
  const inputs = { noise: new Tensor("float32", noise, [1, noise.length]) };
  if (session.inputNames.includes("label")) {
    inputs.label = new Tensor("int64", [BigInt(label)], [1]);
  }
  return inputs;
}

function mixed(first, ofFirst, second, ofSecond) {
  return first.map((value, k) => ofFirst * value + ofSecond * second[k]);
}

// An export with normals has six numbers for each point.
export function withoutNormals(points, manifest) {
  return manifest.normals ? points.filter((_, k) => k % 6 < 3) : points;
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
