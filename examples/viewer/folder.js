// Makes a sampler of the files that a user picked, or says what to pick instead.
import { Sampler } from "./sampler.js";

const NEWEST_FORMAT = 1;
const PICK = "Pick the folder that pcgen export wrote; it holds manifest.json and sampler.onnx.";

export async function samplerOf(files) {
  const named = (name) => files.filter((file) => file.name === name);
  const found = named("manifest.json");
  if (found.length > 1) {
    const folders = found.slice(0, 3).map(folderOf).join(", ");
    throw new Error(`This folder holds several exports. Pick one of them, such as ${folders}.`);
  }
  if (!found.length && named("config.yaml").length) {
    throw new Error("This is a run folder. Run pcgen export on it, and pick the folder that it writes.");
  }
  if (!found.length && named("saved_model.pb").length) {
    throw new Error("This is the SavedModel of an export. Pick the folder above it.");
  }
  if (!found.length) throw new Error(`This is not an export. ${PICK}`);

  const manifest = await manifestOf(found[0]);
  const beside = (name) => named(name).find((file) => folderOf(file) === folderOf(found[0]));
  const sampler = new Sampler(manifest, (name) => beside(name).arrayBuffer());
  if (!sampler.has("sampler")) {
    throw new Error("This is a plain auto-encoder, which draws no new shapes. Pick a VAE's or a GAN's export.");
  }
  const missing = manifest.files.filter((name) => name.endsWith(".onnx") && !beside(name));
  if (missing.length) throw new Error(`It lacks ${missing.join(", ")}. Copy the whole folder again.`);
  return sampler;
}

async function manifestOf(file) {
  let manifest;
  try {
    manifest = JSON.parse(await file.text());
  } catch (cause) {
    throw new Error("Its manifest.json is damaged. Copy the whole folder again.", { cause });
  }
  if (manifest?.pcgen_tf && manifest.format_version > NEWEST_FORMAT) {
    throw new Error(`This export is from pcgen-tf ${manifest.pcgen_tf}. Use the viewer of that version.`);
  }
  if (!manifest?.pcgen_tf || !Array.isArray(manifest.files)) {
    throw new Error(`Its manifest.json belongs to another program. ${PICK}`);
  }
  return manifest;
}

function folderOf(file) {
  return file.webkitRelativePath.split("/").slice(0, -1).join("/");
}
