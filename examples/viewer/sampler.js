// Runs an export's ONNX files. Copy this file into an app of your own, and mesh.js for meshes.
import { InferenceSession, Tensor } from "onnxruntime-web";

// How finely a blend's path is measured.
const PATH_STEPS = 64;

export class Sampler {
  #sessions = new Map();

  // `manifest` is the parsed manifest.json, and `bytesOf(name)` fetches another of the files.
  constructor(manifest, bytesOf) {
    this.manifest = manifest;
    this.bytesOf = bytesOf;
  }

  has(part) {
    return this.manifest.files.includes(`${part}.onnx`);
  }

  // A shape is { from, to, blend, label }: two seeds, the share of the way from one to the other,
  // and a place in the manifest's class_names, if it has any. Returns x, y, z, x, y, z, ...
  async points(shape) {
    const { points } = this.has("prior")
      ? await this.#run("decoder", { z: await this.#latent(shape) })
      : await this.#run("sampler", this.#noiseAt(shape, [shape.blend]));
    return this.manifest.normals ? points.data.filter((_, k) => k % 6 < 3) : points.data;
  }

  // What mesh.js needs: a field that is positive inside, its nodes to a side, and their box.
  async solid(shape) {
    const { field, box } = await this.#run("solid", { z: await this.#latent(shape) });
    return { field: field.data, side: field.dims[1], box: box.data };
  }

  async release() {
    for (const session of this.#sessions.values()) await session.release();
  }

  // Equal steps of the blend move the latent vector equally far.
  async #latent(shape) {
    const latentsAt = async (shares) => {
      const { z } = await this.#run("prior", this.#noiseAt(shape, shares));
      return shares.map((_, row) => z.data.slice(row * z.dims[1], (row + 1) * z.dims[1]));
    };
    if (!this.manifest.prior_is_smooth) {
      // Such a prior jumps from shape to shape as the noise changes, so this takes a straight line.
      const [start, end] = await latentsAt([0, 1]);
      return rowsOf([mixed(start, 1 - shape.blend, end, shape.blend)]);
    }
    const shares = Array.from({ length: PATH_STEPS + 1 }, (_, step) => step / PATH_STEPS);
    return rowsOf(await latentsAt([shareAtLength(await latentsAt(shares), shape.blend)]));
  }

  // Along a quarter circle the noise stays standard normal, so each shape is as likely as the ends.
  #noiseAt({ from, to, label }, shares) {
    const [start, end] = [from, to].map((seed) => noiseOf(seed, this.manifest.latent_dim));
    const angles = shares.map((share) => (share * Math.PI) / 2);
    const noise = rowsOf(angles.map((x) => mixed(start, Math.cos(x), end, Math.sin(x))));
    if (!this.manifest.class_names?.length) return { noise };
    return { noise, label: new Tensor("int64", shares.map(() => BigInt(label))) };
  }

  async #run(part, inputs) {
    const name = `${part}.onnx`;
    try {
      if (!this.#sessions.has(part)) {
        this.#sessions.set(part, await InferenceSession.create(await this.bytesOf(name)));
      }
      return await this.#sessions.get(part).run(inputs);
    } catch (cause) {
      throw new Error(`${name} is damaged, or from another export. Copy the whole folder again.`, { cause });
    }
  }
}

// Standard normal, by the Box-Muller transform of a counter's hashes (MurmurHash3's finaliser).
export function noiseOf(seed, size) {
  const hash = (x) => {
    x = Math.imul(x ^ (x >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return (x ^ (x >>> 16)) >>> 0;
  };
  const uniform = (count) => (hash(hash(seed + 1) + count) + 0.5) / 2 ** 32;
  return Float32Array.from(
    { length: size },
    (_, k) => Math.sqrt(-2 * Math.log(uniform(2 * k))) * Math.cos(2 * Math.PI * uniform(2 * k + 1)),
  );
}

// Which share of a path's steps has covered this share of its length.
function shareAtLength(path, share) {
  const lengths = path.slice(1).map((z, step) => Math.hypot(...mixed(z, 1, path[step], -1)));
  let left = share * lengths.reduce((sum, length) => sum + length);
  for (const [step, length] of lengths.entries()) {
    if (left < length) return (step + left / length) / lengths.length;
    left -= length;
  }
  return 1;
}

function mixed(first, ofFirst, second, ofSecond) {
  return first.map((value, k) => ofFirst * value + ofSecond * second[k]);
}

function rowsOf(rows) {
  return new Tensor("float32", rows.flatMap((row) => [...row]), [rows.length, rows[0].length]);
}
