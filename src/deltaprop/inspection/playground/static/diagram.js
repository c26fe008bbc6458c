// The network: a button for each unit, over a canvas with the connections.

import { $, BLUE, ORANGE, decode, element, figure, inked, line, paint, sheet, signed } from "./drawing.js";

const MOST_LABELLED = 16; // units in a layer
let layers = [];

/** `pick(layer, unit)` is called when a unit is chosen. */
export function build(names, classes, pick) {
  const last = names.length - 1;
  layers = names.map((own, layer) =>
    own.map((name, unit) => {
      const label = layer === last && classes.length === own.length ? classes[unit] : name;
      const parts = [element("canvas"), element("b", {}, own.length > MOST_LABELLED ? "" : label), element("small")];
      const made = element(layer ? "button" : "div", { className: "unit", title: name }, ...parts);
      if (layer) Object.assign(made, { ariaLabel: `Unit ${name}`, onclick: () => pick(layer, unit) });
      return made;
    }),
  );
  $("units").replaceChildren(...layers.map((units) => element("div", { className: "layer" }, ...units)));
}

const largest = (values) => Math.max(1e-9, ...values.flat().map(Math.abs));

/** With a `walk`, it shows that example's numbers in this phase, and else the weights alone. */
export function draw(view, walk, phase, picked) {
  const values = walk && (phase === "forward" ? walk.activations : walk.deltas);
  const pictures = [view.inputPictures, ...(view.pictures ?? [])];
  layers.forEach((units, layer) => {
    units.forEach((unit, n) => {
      const [canvas, name, number] = unit.children, picture = pictures[layer]?.[n];
      const value = (layer ? values?.[layer][n] : walk?.inputs[n]) ?? 0, many = units.length > MOST_LABELLED;
      const shade = many ? inked(value) : signed(walk ? (0.45 * value) / largest([...values[layer], value]) : 0);
      canvas.hidden = !picture;
      if (picture) paint(canvas, decode(picture));
      else unit.style.background = `rgb(${shade})`;
      name.hidden = Boolean(picture) && name.textContent === unit.title; // a class's name stays
      number.textContent = walk && !many ? figure(value) : "";
      if (layer) unit.ariaPressed = Boolean(walk) && layer === picked.layer && n === picked.unit;
    });
  });

  const { pen } = sheet($("links")), frame = $("links").getBoundingClientRect();
  const centres = layers.map((units) =>
    units.map((unit) => {
      const { x, y, width, height } = unit.getBoundingClientRect();
      return [x + width / 2 - frame.x, y + height / 2 - frame.y];
    }),
  );
  const involved = (layer, from, to) =>
    phase === "backward"
      ? layer === picked.layer && from === picked.unit
      : layer + 1 === picked.layer && to === picked.unit;
  (walk && phase === "change" ? walk.changes : view.weights).forEach((matrix, layer) => {
    const most = largest(matrix), many = matrix.length > MOST_LABELLED;
    matrix.forEach((row, from) =>
      row.forEach((weight, to) => {
        const share = Math.abs(weight) / most, own = walk && involved(layer, from, to);
        pen.globalAlpha = own ? Math.min(1, 8 * share) : (many ? 0.3 : walk ? 0.45 : 0.8) * share ** 0.7;
        line(pen, [centres[layer][from], centres[layer + 1][to]], weight > 0 ? BLUE : ORANGE, 0.6 + share * (many ? 1.6 : 4));
      }),
    );
  });
}
