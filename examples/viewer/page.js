// Ties the controls to the sampler and the stage.
import { GlidingSampler, Sampler, plyOf, withoutNormals } from "./sampler.js";
import { Stage } from "./stage.js";

const ids = ["folder", "controls", "category", "draw", "blend", "download", "status"];
const [folder, controls, category, draw, blend, download, status] = ids.map((id) =>
  document.getElementById(id),
);
const stage = new Stage(document.querySelector("canvas"));
let sampler, ends, points;

function say(text, isError = false) {
  status.textContent = text;
  status.classList.toggle("error", isError);
}

// One action at a time, since a session refuses a second run while the first is under way.
let queue = Promise.resolve();
function inTurn(action) {
  return () => {
    queue = queue.then(action).catch((error) => say(error.message ?? error, true));
  };
}

async function open() {
  if (!folder.files.length) return;
  const named = (name) => [...folder.files].filter((file) => file.name === name);
  const [manifests, [model]] = [named("manifest.json"), named("sampler.onnx")];
  if (manifests.length !== 1) {
    throw new Error(`Choose one export folder; this has ${manifests.length} of manifest.json.`);
  }
  if (!model) throw new Error("It has no sampler.onnx; a plain auto-encoder draws no new shapes.");
  say("Opening.");
  const manifest = JSON.parse(await manifests[0].text());
  const [[prior], [decoder]] = [named("prior.onnx"), named("decoder.onnx")];
  const opened =
    prior && decoder
      ? await GlidingSampler.open(manifest, await prior.arrayBuffer(), await decoder.arrayBuffer())
      : await Sampler.open(manifest, await model.arrayBuffer());
  await sampler?.release();
  sampler = opened;
  const names = sampler.manifest.class_names ?? [];
  category.replaceChildren(...names.map((name) => new Option(name)));
  category.hidden = !names.length;
  ends = [null, sampler.noise()];
  await drawNew();
  controls.disabled = false;
}

async function drawNew() {
  ends = [ends[1], sampler.noise()];
  blend.value = 1;
  await show();
}

async function show() {
  const made = await sampler.between(...ends, blend.valueAsNumber, category.selectedIndex);
  points = withoutNormals(made, sampler.manifest);
  stage.show(points, sampler.manifest.up ?? "y");
  say(`${sampler.manifest.model}, ${points.length / 3} points. Drag to turn, scroll to zoom.`);
}

function save() {
  const href = URL.createObjectURL(plyOf(points));
  Object.assign(document.createElement("a"), { href, download: "shape.ply" }).click();
  URL.revokeObjectURL(href);
}

folder.onchange = inTurn(open);
draw.onclick = inTurn(drawNew);
blend.oninput = category.onchange = inTurn(show);
download.onclick = inTurn(save);
say("Choose the folder that pcgen export wrote. It stays on this computer.");
