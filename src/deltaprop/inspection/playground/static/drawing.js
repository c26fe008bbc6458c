// Canvases and colours. Blue is positive and orange negative, from Okabe and Ito's palette.

export const BLUE = "#0072b2", ORANGE = "#d55e00", INK = "#22303c", GREY = "#8795a1";
export const $ = (id) => document.getElementById(id);
export const figure = (x) => String(Number(x.toPrecision(3))).replace(/^-/, "−");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A cleared context that draws in CSS pixels, with its size and that of the page's text. */
export function sheet(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d"), em = parseFloat(getComputedStyle(canvas).fontSize);
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `${0.85 * em}px system-ui`, lineJoin: "round", fillStyle: INK });
  return { pen, width, height, em };
}

const blend = (rgb, share) => rgb.map((c) => 255 + (c - 255) * share);
export const signed = (x) => blend(x > 0 ? [0, 114, 178] : [213, 94, 0], Math.abs(x));
export const inked = (x) => blend([34, 48, 60], x);
export const decode = (text) => Array.from(atob(text), (c) => ((c.charCodeAt() << 24) >> 24) / 127);

/** Fills a canvas with a square of values, one for each pixel. */
export function paint(canvas, values, colour = signed) {
  const side = (canvas.width = canvas.height = Math.sqrt(values.length));
  const image = new ImageData(side, side);
  values.forEach((value, n) => image.data.set([...colour(value), 255], 4 * n));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function line(pen, points, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
  pen.setLineDash([]);
}

/** A blue circle or an orange square, so that they differ by more than colour. */
export function mark(pen, [x, y], blue, radius) {
  Object.assign(pen, { fillStyle: blue ? BLUE : ORANGE, strokeStyle: "white", lineWidth: 1.2 });
  pen.beginPath();
  pen.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, blue ? radius : 0);
  pen.fill();
  pen.stroke();
}

export function ring(pen, point, radius) {
  Object.assign(pen, { strokeStyle: INK, lineWidth: 2.5 });
  pen.beginPath();
  pen.arc(...point, radius, 0, 2 * Math.PI);
  pen.stroke();
}

/** The errors against the steps, with a line for each network. */
export function drawCurve(history) {
  const { pen, width, height, em } = sheet($("curve"));
  const top = history.reduce((most, [, errors]) => Math.max(most, ...errors), 1e-9);
  const [steps, last] = history.at(-1), left = 3 * em, bottom = height - 1.3 * em;
  const place = (step, error) => [left + ((width - left - 4) * step) / (steps || 1), bottom - ((bottom - 6) * error) / top];
  line(pen, [[left, 0], [left, bottom], [width, bottom]], GREY, 1);
  pen.textAlign = "right";
  pen.fillText(figure(top), left - 5, 0.8 * em);
  pen.fillText("0", left - 5, bottom);
  pen.fillText(`${steps.toLocaleString("en")} steps`, width, height - 3);
  last.forEach((error, n) => {
    const blue = n === last.length - 1;
    line(pen, history.map(([step, errors]) => place(step, errors[n])), blue ? BLUE : ORANGE, 2.5);
    mark(pen, place(steps, error), blue, 4);
  });
}
