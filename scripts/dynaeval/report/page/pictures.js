"use strict";
// Thumbnails with masks and boxes drawn over them.

const index = JSON.parse(document.getElementById("index").textContent);

// Strings are appended as text, never as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Calls `found(first, end)` for each run of a COCO mask that is on. Runs go down the columns.
function eachRun(counts, found) {
  const runs = [];
  for (let offset = 0, pixel = 0; offset < counts.length; ) {
    let run = 0, weight = 1, code;
    do {
      code = counts.charCodeAt(offset++) - 48;
      run += (code & 31) * weight;
      weight *= 32;
    } while (code & 32);
    if (code & 16) run -= weight;
    if (runs.length > 2) run += runs[runs.length - 2];
    if (runs.length % 2) found(pixel, pixel + run);
    runs.push(run);
    pixel += run;
  }
}

// A class for each pixel of a thumbnail: its number in a change map, 1 for a plain mask, or 0.
function classesOf(layers, width, height) {
  const classes = new Uint8Array(width * height);
  for (const [, number, { size: [rows, columns], counts }] of layers) {
    const full = new Uint8Array(rows * columns);
    eachRun(counts, (first, end) => full.fill(1, first, end));
    classes.forEach((_, pixel) => {
      const row = Math.floor(((Math.floor(pixel / width) + 0.5) * rows) / height);
      const column = Math.floor((((pixel % width) + 0.5) * columns) / width);
      if (full[column * rows + row]) classes[pixel] = number || 1;
    });
  }
  return classes;
}

function paint(context, classes, colours) {
  const image = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const palette = colours.map(([, hex]) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16)));
  const pixels = image.data;
  classes.forEach((number, pixel) => {
    const grey = (0.8 * (pixels[4 * pixel] + pixels[4 * pixel + 1] + pixels[4 * pixel + 2])) / 3;
    for (const band of [0, 1, 2]) pixels[4 * pixel + band] = number ? 0.3 * grey + 0.7 * palette[number - 1][band] : grey;
  });
  context.putImageData(image, 0, 0);
}

function outline(context, corners, colour, lineWidth) {
  const [x, y] = [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
  const angle = (corner) => Math.atan2(corner[1] - y, corner[0] - x);
  context.beginPath();
  for (const corner of [...corners].sort((a, b) => angle(a) - angle(b))) {
    context.lineTo(corner[0] * context.canvas.width, corner[1] * context.canvas.height);
  }
  context.closePath();
  Object.assign(context, { strokeStyle: colour, lineWidth }).stroke();
}

async function thumbnail(address, caption, draw) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  const canvas = Object.assign(element("canvas", ""), { width: image.width, height: image.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  draw?.(context);
  return element("figure", "", canvas, element("figcaption", "", caption));
}

function legendOf(colours) {
  const entries = colours.map(([name, colour]) => {
    const swatch = element("i", "");
    swatch.style.background = colour;
    return element("span", "", swatch, name);
  });
  return element("div", "key", ...entries);
}

// The lines of pictures on an item's card, as [heading, elements].
async function strips(item, answer, thumbnails) {
  const strip = (places, draw) =>
    Promise.all(
      places.map((picture) => {
        const [number, caption] = item.pictures[picture];
        return thumbnail(thumbnails[number], caption, draw && ((context) => draw(context, picture)));
      }),
    );
  const all = [...item.pictures.keys()];
  const classesOn = (layers, picture, { canvas }) =>
    classesOf((layers ?? []).filter((layer) => layer[0] === picture), canvas.width, canvas.height);
  if (item.kind === "box") {
    const colours = [["truth", index.colours.mask[2][1]], ["read from the reply", index.colours.mask[1][1]]];
    const boxed = await strip(all, (context, picture) => {
      if (picture) return;
      outline(context, item.corners, colours[0][1], 4);
      if (!answer.read) return;
      const [left, top, right, bottom] = answer.read;
      outline(context, [[left, top], [right, top], [right, bottom], [left, bottom]], colours[1][1], 1.5);
    });
    return [["Pictures", [...boxed, legendOf(colours)]]];
  }
  const lines = [["Pictures", await strip(all)]];
  const colours = item.classes?.map((name, place) => [name, index.colours.change[place]]) ?? index.colours.mask;
  if (item.kind === "mask") {
    const places = item.layers.map((layer) => layer[0]);
    const masks = await strip(places, (context, picture) => {
      const guess = classesOn(answer.layers, picture, context);
      paint(context, classesOn(item.layers, picture, context).map((truth, pixel) => truth + 2 * guess[pixel]), colours);
    });
    lines.push(["Masks", [...masks, legendOf(colours)]]);
  }
  if (item.kind === "change") {
    const maps = (layers) => strip(all, (context, picture) => paint(context, classesOn(layers, picture, context), colours));
    lines.push(["True change", await maps(item.layers)], ["Predicted", [...(await maps(answer.layers)), legendOf(colours)]]);
  }
  return lines;
}
