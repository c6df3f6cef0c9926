// Ties the controls to the sampler and the stage. The address holds the shape that is shown.
import { samplerOf } from "./folder.js";
import { meshOf } from "./mesh.js";
import { plyOf } from "./ply.js";
import { Stage } from "./stage.js";

const SEEDS = 1e6;
const byId = (id) => document.getElementById(id);
const [folder, controls, back, status] = ["folder", "controls", "back", "status"].map(byId);
const [from, to, blend, category, view] = ["from", "to", "blend", "category", "view"].map(byId);
const settings = [from, to, blend, category, view];
let stage, sampler, shown;

function say(text, isError = false) {
  status.textContent = text;
  status.classList.toggle("error", isError);
}

// One action at a time, since a session refuses a second run while the first is under way.
let queue = Promise.resolve();
function inTurn(action) {
  return () => {
    queue = queue.then(action).catch((error) => say(error.message, true));
  };
}

const newSeed = () => Math.floor(Math.random() * SEEDS);
const address = () => `#${new URLSearchParams(settings.map(({ id, value }) => [id, value]))}`;

async function open() {
  controls.disabled = true;
  stage.clear();
  await sampler?.release();
  sampler = shown = undefined;
  say("Opening.");
  sampler = await samplerOf([...folder.files]);
  const names = sampler.manifest.class_names ?? [];
  category.replaceChildren(...names.map((name) => new Option(name, name)));
  category.hidden = !names.length;
  view.hidden = !sampler.has("solid");
  await followAddress();
  controls.disabled = false;
}

// What the address lacks, or has wrong, starts anew.
async function followAddress() {
  if (!sampler) return;
  const given = new URLSearchParams(location.hash.slice(1));
  for (const each of settings) each.value = given.get(each.id) ?? "";
  for (const seed of [from, to]) if (!seed.checkValidity()) seed.value = newSeed();
  if (!given.has("blend")) blend.value = 1;
  for (const list of [category, view]) if (list.hidden || !list.value) list.selectedIndex = 0;
  history.replaceState(history.state, "", address());
  back.disabled = !history.state;
  await show();
}

async function keep() {
  await show();
  if (location.hash === address()) return;
  // The first entry has no state, and going back from it would leave the page.
  history.pushState("later", "", address());
  back.disabled = false;
}

async function drawNew() {
  [from.value, to.value, blend.value] = [to.value, newSeed(), 1];
  await keep();
}

async function show() {
  if (!from.checkValidity() || !to.checkValidity()) {
    throw new Error(`A seed is a whole number from 0 to ${to.max}.`);
  }
  // Dragging the slider asks for more shapes than can be made.
  if (shown?.address === address()) return;
  const label = category.selectedIndex;
  const shape = { from: from.valueAsNumber, to: to.valueAsNumber, blend: blend.valueAsNumber, label };
  const words = [view.value, shape.from, shape.to, blend.value, category.value].filter((x) => x !== "");
  const asked = { address: address(), name: `${words.join("_")}.ply` };
  const made = view.value === "mesh" ? meshOf(await sampler.solid(shape)) : { points: await sampler.points(shape) };
  shown = { ...asked, ...made };
  stage.show(shown, sampler.manifest.up ?? "y");
  const size = shown.faces ? `${shown.faces.length / 3} triangles` : `${shown.points.length / 3} points`;
  say(`${sampler.manifest.model}, ${size}. Drag to turn, scroll to zoom. This page's address keeps the shape.`);
}

function save() {
  const href = URL.createObjectURL(plyOf(shown));
  Object.assign(document.createElement("a"), { href, download: shown.name }).click();
  URL.revokeObjectURL(href);
}

try {
  stage = new Stage(document.querySelector("canvas"));
  folder.onchange = inTurn(open);
  onpopstate = inTurn(followAddress);
  blend.oninput = inTurn(show);
  for (const each of settings) each.onchange = inTurn(keep);
  byId("draw").onclick = inTurn(drawNew);
  back.onclick = inTurn(() => history.back());
  byId("reset").onclick = () => stage.reset();
  byId("download").onclick = inTurn(save);
  say("Pick the folder that pcgen export wrote. It stays on this computer.");
} catch (error) {
  folder.disabled = true;
  say(error.message, true);
}
