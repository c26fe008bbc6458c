// The controls, and the requests that they cause. Every number shown comes from the server.

import * as diagram from "./diagram.js";
import { $, drawCurve, element, figure } from "./drawing.js";
import { chosen, landscape, letters, points } from "./lessons.js";

const STOPPED = "The server has stopped. Run “deltaprop playground” again, and then press Reset.";
const LEADS = {
  forward: "A unit adds up its weighted inputs, z, and gives y = f(z). Pick any unit.",
  backward: "δ says which way a unit's sum should move, and how much that matters. It passes back along the same weights.",
  change: "How this unit's weights would change if this example were the next batch. With a batch size of 1, One step does so.",
};
const KEYS = {
  forward: "Numbers are outputs, y. Lines are weights",
  backward: "Numbers are δs. Lines are weights",
  change: "Numbers are δs. Lines are changes of weights",
};
const MOST_HISTORY = 2000, FRAME = 30; // milliseconds

const page = { restart, look, draw, setControls };
const lessons = { letters: letters(page), points: points(page), landscape: landscape(page) };
const activations = new Map((await (await fetch("activations")).json()).map(([name, ...rest]) => [name, rest]));
let lesson, run, view, history, picked, example; // `lesson` is that of `run`
let playing = false, looking = false, queue = Promise.resolve();

/** Requests go one at a time, so that each sees what the last one did. Gives whether it worked. */
function inTurn(work) {
  return (queue = queue.then(work).then(() => true, (error) => {
    setPlaying(false);
    $("problem").textContent = error.message;
    return false;
  }));
}

async function post(action, request) {
  const body = JSON.stringify({ tab: run?.tab, ...request });
  const response = await fetch(action, { method: "POST", headers: { "Content-Type": "application/json" }, body }).catch(() => {
    throw new Error(STOPPED);
  });
  if (!response.ok) throw new Error((await response.json()).problem);
  return response;
}

const numbers = (...ids) => Object.fromEntries(ids.map((id) => [id, $(id).valueAsNumber]));

async function frame(action) {
  const request = { ...lesson.request(), drawings: [], points: [], ...numbers("rate", "momentum", "batch"), ...picked, example };
  view = await (await post(action, request)).json();
  if (action !== "look") example = view.example;
  let problem = "";
  if (action !== "look" || !history.length) {
    if (history.length > MOST_HISTORY) history = history.filter((_, n) => n % 2 === 0);
    if (!history.length) diagram.build(view.names, run.classes, pick);
    history.push([view.steps, view.errors]);
    problem = lesson.take?.(view) ?? "";
  }
  $("problem").textContent = problem;
  if (problem) setPlaying(false);
  draw();
}

function restart(play = playing) {
  return inTurn(async () => {
    const name = chosen("lesson"), layers = $("layers").value.split(/[\s,-]+/).filter(Boolean).map(Number).filter((n) => n !== 0);
    const design = { lesson: name, layers, activation: $("activation").value, ...numbers("parameter", "seed") };
    run = await (await post("start", { ...design, ...lessons[name].request() })).json();
    [lesson, view, history, picked, example] = [lessons[name], null, [], { layer: 1, unit: 0 }, 0];
    for (const part of document.querySelectorAll("[data-lesson]")) part.hidden = part.dataset.lesson !== name;
    lesson.begin(run);
    await frame("look");
    setPlaying(play);
  });
}

/** While it plays, the next frame shows any change. */
function look() {
  if (looking || playing) return;
  looking = true;
  inTurn(() => {
    looking = false;
    return frame("look");
  });
}

function setPlaying(wanted) {
  playing = wanted;
  $("play").textContent = playing ? "Pause" : "Play";
  document.body.classList.toggle("playing", playing);
}

function pause() {
  setPlaying(false);
  look();
}

function pick(layer, unit) {
  picked = { layer, unit };
  pause();
}

function draw() {
  if (!view) return;
  const { walk, errors } = view, phase = chosen("phase");
  lesson.draw(view);
  diagram.draw(view, walk, phase, picked);
  drawCurve(history);
  $("error").textContent = errors.map(figure).join(" and ");
  $("key").textContent = `${walk ? KEYS[phase] : "Pause to follow one example. Lines are weights"}: blue if positive, orange if negative. ${lesson.key}`;
  if (!walk) return;
  $("about").textContent = `Example ${example + 1}: ${walk.target}`;
  $("lead").textContent = LEADS[phase];
  $("formulas").replaceChildren(...walk[phase].flatMap((text) => text.split(";  ")).map((text) => element("p", {}, text)));
}

function setControls(values) {
  for (const [id, value] of Object.entries(values)) $(id).value = value;
  const [name, value, min, max] = activations.get($("activation").value);
  $("parameter-name").textContent = name ? `Its ${name}` : "No parameter";
  Object.assign($("parameter"), { disabled: !name, value: name ? value : "", min, max });
}

async function download(action, name) {
  const href = URL.createObjectURL(await (await post(action)).blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

$("activation").append(...[...activations.keys()].map((name) => new Option(name.replace("_", " "), name)));
$("activation").onchange = () => (setControls({}), restart());
$("lesson").onchange = () => (setControls(lessons[chosen("lesson")].controls), restart(false));
for (const id of ["layers", "parameter", "seed"]) $(id).onchange = () => restart();
for (const id of ["rate", "momentum", "batch"]) $(id).onchange = look;
$("play").onclick = () => (playing ? pause() : setPlaying(true));
$("step").onclick = () => (setPlaying(false), inTurn(() => frame("step")));
$("reset").onclick = () => restart(false);
$("phase").onchange = () => (playing ? pause() : draw());
for (const [id, change] of [["previous", -1], ["next", 1]]) {
  $(id).onclick = () => ((example = (example + change + run.examples) % run.examples), pause());
}
$("model").onclick = () => (setPlaying(false), inTurn(() => download("model", "playground.safetensors")), look());
$("script").onclick = () => (setPlaying(false), inTurn(() => download("script", "playground.py")), look());
addEventListener("resize", draw);
$("lesson").onchange();

for (;;) {
  const due = new Promise((resolve) => setTimeout(resolve, FRAME));
  if (playing && !document.hidden) await inTurn(() => playing && frame("play"));
  await due;
}
