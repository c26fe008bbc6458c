// Each lesson's own panel: its usual controls, the examples that it adds, and how it is drawn.

import { $, BLUE, GREY, INK, ORANGE, decode, element, inked, line, mark, paint, ring, sheet, signed } from "./drawing.js";

const SIDE = 8, LEVELS = 8, DETAIL = 360;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (x, least, most) => Math.min(Math.max(x, least), most);
export const chosen = (id) => $(id).querySelector(":checked").value;

/** A square from −1 to 1, in which a click, or arrow keys and Enter, choose a point. */
function plane(canvas, choose, redraw) {
  let cursor = [0, 0];
  canvas.onclick = ({ offsetX, offsetY }) => {
    cursor = [(2 * offsetX) / canvas.clientWidth - 1, 1 - (2 * offsetY) / canvas.clientHeight].map((x) => clamp(x, -1, 1));
    choose(cursor);
  };
  canvas.onkeydown = (event) => {
    const [across, down] = ARROWS[event.key] ?? [];
    if (event.key === "Enter") choose(cursor);
    if (across === undefined) return;
    event.preventDefault();
    cursor = [cursor[0] + across / 20, cursor[1] - down / 20].map((x) => clamp(x, -1, 1));
    redraw();
  };
  canvas.onfocus = canvas.onblur = redraw;
  return (background) => {
    const { pen, width, em } = sheet(canvas), place = ([x, y]) => [((x + 1) * width) / 2, ((1 - y) * width) / 2];
    pen.drawImage(background, 0, 0, width, width);
    if (canvas.matches(":focus-visible")) ring(pen, place(cursor), 4);
    return { pen, place, width, em };
  };
}

/** A square of values at a finer grain, with lines that cut each unit of them into `bands`. */
function contours(values, bands, colour, lineColour) {
  const side = Math.sqrt(values.length), fine = new Float32Array(DETAIL ** 2), stretch = (side - 1) / DETAIL;
  for (let n = 0; n < fine.length; n++) {
    const x = (n % DETAIL) * stretch, y = Math.floor(n / DETAIL) * stretch, k = Math.floor(y) * side + Math.floor(x);
    const across = x - Math.floor(x), upper = values[k] + (values[k + 1] - values[k]) * across;
    const lower = values[k + side] + (values[k + side + 1] - values[k + side]) * across;
    fine[n] = upper + (lower - upper) * (y - Math.floor(y));
  }
  const image = new ImageData(DETAIL, DETAIL), pixels = new Uint32Array(image.data.buffer);
  const colours = Array.from({ length: 129 }, (_, n) => [...colour(n / 64 - 1), 255]);
  const palette = new Uint32Array(Uint8Array.from([...colours, lineColour].flat()).buffer);
  const levels = new Int8Array(fine.length);
  for (let n = 0; n < fine.length; n++) {
    levels[n] = Math.floor(fine[n] * bands);
    const edge = (n % DETAIL && levels[n] !== levels[n - 1]) || (n >= DETAIL && levels[n] !== levels[n - DETAIL]);
    pixels[n] = palette[edge ? colours.length : Math.round(64 * fine[n] + 64)];
  }
  const canvas = element("canvas", { width: DETAIL, height: DETAIL });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function letters(page) {
  const pixels = Array.from({ length: SIDE ** 2 }, (_, n) => Number([1, 6].includes(n % SIDE) || (n > 24 && n < 31)));
  const cells = pixels.map((_, n) =>
    element("button", { tabIndex: n ? -1 : 0, ariaLabel: `Row ${Math.floor(n / SIDE) + 1}, column ${(n % SIDE) + 1}` }),
  );
  const drawings = [], show = () => cells.forEach((cell, n) => (cell.ariaPressed = Boolean(pixels[n])));
  let ink = 1, before;
  function set(cell, value) {
    const n = cells.indexOf(cell);
    if (n < 0 || pixels[n] === value) return;
    pixels[n] = value;
    show();
    page.look();
  }
  $("pad").append(...cells);
  $("pad").onpointerdown = (event) => {
    set(event.target, (ink = Number(event.target.ariaPressed !== "true")));
    before = event;
  };
  $("pad").onpointermove = (event) => {
    for (let n = 1; before && event.buttons && n <= 16; n++) { // so that a quick stroke has no gaps
      set(document.elementFromPoint(before.x + ((event.x - before.x) * n) / 16, before.y + ((event.y - before.y) * n) / 16), ink);
    }
    before = event;
  };
  $("pad").onclick = ({ detail, target }) => detail || set(target, Number(target.ariaPressed !== "true"));
  $("pad").onkeydown = (event) => {
    const [across, down] = ARROWS[event.key] ?? [], next = cells[cells.indexOf(event.target) + across + SIDE * down];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  $("clear").onclick = () => cells.forEach((cell) => set(cell, 0));
  $("add").onsubmit = async (event) => {
    event.preventDefault();
    drawings.push([$("name").value.trim(), [...pixels]]);
    if (!(await page.restart(true))) drawings.pop();
  };
  show();
  return {
    controls: { layers: "8", activation: "sigmoid", rate: 0.05, momentum: 0.8, batch: 10 },
    key: "A hidden unit's picture is its incoming weights.",
    request: () => ({ drawings, pixels }),
    begin({ classes, samples }) {
      const row = (name, n) => [
        ...samples[n].map((each) => paint(element("canvas"), decode(each), inked)),
        element("b", { title: name }, name), element("progress", { ariaLabel: name }), element("span"),
      ];
      $("answers").replaceChildren(...classes.map((name, n) => element("li", {}, ...row(name, n))));
    },
    draw({ answers, walk }) {
      [...$("answers").children].forEach((row, n) => {
        row.querySelector("progress").value = answers[n];
        row.querySelector("span").textContent = `${Math.round(100 * answers[n])}%`;
      });
      if (walk) paint($("shown"), walk.inputs, inked);
    },
  };
}

export function points(page) {
  let own = [], scene;
  const open = plane($("plane"), (point) => {
    own.push([...point, Number(chosen("colour"))]);
    page.restart();
  }, page.draw);
  $("shape").onchange = () => {
    own = chosen("shape") === "own" ? [[-0.5, 0, 0], [0.5, 0, 1]] : [];
    if (chosen("shape") === "spirals") page.setControls({ layers: "12, 12", activation: "tanh", rate: 0.03 });
    page.restart();
  };
  return {
    controls: { layers: "6, 4", activation: "tanh", rate: 0.01, momentum: 0.9, batch: 10 },
    key: "A unit's picture is its response at each point of the plane.",
    request: () => ({ shape: chosen("shape"), points: own }),
    begin: (given) => (scene = given),
    draw({ boundary, walk }) {
      const { pen, place, em } = open(contours(decode(boundary), 0.5, (x) => signed(0.35 * x), [34, 48, 60, 255]));
      for (const point of scene.points) mark(pen, place(point), point[2], 0.27 * em);
      if (walk) ring(pen, place(walk.inputs), 0.65 * em);
    },
  };
}

const RACES = {
  valley: { start: [4.5, 5], rate: 1, momentum: 0.9 },
  local: { start: [3, -3.3], rate: 1, momentum: 0.7 },
  fast: { start: [2, 2.4], rate: 15, momentum: 0.5 },
};

export function landscape(page) {
  const { start: usual, ...learning } = RACES.valley;
  const controls = { layers: "1", activation: "gaussian", batch: 40, ...learning };
  let start = usual, scene, background, paths;
  const open = plane($("surface"), (point) => {
    start = point.map((x) => x * scene.reach);
    page.restart(true);
  }, page.draw);
  $("races").onclick = ({ target }) => {
    if (!target.dataset.race) return;
    const { start: own, ...others } = RACES[target.dataset.race];
    start = own;
    page.setControls({ ...controls, ...others });
    page.restart(true);
  };
  function drawFit(curves) {
    const { pen, width, height } = sheet($("fit"));
    const place = (x, y) => [((x + 3.05) * width) / 6.1, height * (0.9 - 0.7 * y)];
    pen.fillText("Targets and outputs", 0.36 * width, 12);
    pen.fillStyle = GREY;
    for (const [x, y] of scene.targets) pen.fillRect(...place(x, y).map((c) => c - 2), 4, 4);
    curves.forEach((ys, n) =>
      line(pen, ys.map((y, k) => place((6 * k) / (ys.length - 1) - 3, y)), n ? BLUE : ORANGE, 2.5, n ? [] : [6, 4]),
    );
  }
  return {
    controls,
    key: "This is the network that has momentum.",
    request: () => ({ start }),
    begin(given) {
      const sorted = given.surface.toSorted((a, b) => a - b), low = sorted[0], high = sorted[Math.floor(0.9 * sorted.length)];
      const depths = given.surface.map((error) => 1 - Math.min((error - low) / (high - low || 1), 1));
      background = contours(depths, LEVELS, (x) => inked(0.02 + 0.7 * Math.max(x, 0) ** 1.5), [150, 162, 174, 255]);
      [scene, paths] = [given, [[], []]];
    },
    take({ positions }) {
      positions.forEach((position, n) => paths[n].push(position.map((x) => x / scene.reach)));
      const lost = paths.findIndex((path) => path.at(-1).some((x) => Math.abs(x) > 1.5));
      return lost < 0 ? "" : `${lost ? "Momentum" : "Plain descent"} has overshot, and left the picture. Lower the rate, and reset.`;
    },
    draw({ curves }) {
      const { pen, place, width, em } = open(background);
      pen.fillStyle = INK;
      pen.fillText("↑ bias", 6, 1.2 * em);
      pen.fillText("weight →", width - 4.6 * em, width - 0.5 * em);
      paths.forEach((path, n) => {
        line(pen, path.map(place), "white", n ? 4 : 7);
        line(pen, path.map(place), n ? BLUE : ORANGE, n ? 2 : 4.5);
      });
      paths.forEach((path, n) => mark(pen, place(path.at(-1)), n, (n ? 0.36 : 0.48) * em));
      drawFit(curves);
    },
  };
}
