// The live page's two pictures, as SVG: the map, and an array's fused series.

const MARGIN = { right: 12, top: 10, bottom: 38 };
const LETTER = 7; // px, about the width of one letter of a label
const TRAIL = 40; // positions
const FEW_TARGETS = 12; // past this, only the chosen target has a name and a trail
const FEW_ANCHORS = 24; // past this, only flagged anchors have a name

/** `value` with as many decimals as give `step` two significant digits, or else `digits`. */
export function rounded(value, step, digits = 2) {
  if (value === null) return "?";
  const decimals = step > 0 ? digits - 1 - Math.floor(Math.log10(step)) : 2;
  return value.toFixed(Math.min(Math.max(decimals, 0), 12)).replace(/^-(?=[0.]*$)/, "");
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent?.append(element);
  return element;
}

function extent(values, margin) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const pad = (high - low) * margin || 1;
  return [low - pad, high + pad];
}

/** About `count` round values in a range, each with its label. */
function ticks([low, high], count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find(factor => factor * power * count >= high - low);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) =>
    [(first + index) * step, rounded((first + index) * step, step, 1)]);
}

function leftMargin(range) {
  return 28 + LETTER * Math.max(...ticks(range, 6).map(([, label]) => label.length));
}

/** Labelled axes with a grid. Returns the clipped plot area, and the map from data to its pixels. */
function axes(width, height, left, [xRange, yRange], [xLabel, yLabel]) {
  const svg = add(null, "svg", { width, height, role: "img", "aria-label": `${yLabel} against ${xLabel}` });
  const [w, h] = [width - left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const frame = add(svg, "g", { transform: `translate(${left} ${MARGIN.top})`, "text-anchor": "middle" });
  const place = ([x, y]) => [
    w * (x - xRange[0]) / (xRange[1] - xRange[0]), h * (yRange[1] - y) / (yRange[1] - yRange[0])];
  for (const [value, label] of ticks(xRange, Math.max(w / 70, Math.abs(xRange[0]) < 1e4 ? 6 : 3))) {
    const [x] = place([value, 0]);
    add(frame, "line", { class: "grid", x1: x, x2: x, y2: h });
    add(frame, "text", { x, y: h + 15 }, label);
  }
  for (const [value, label] of ticks(yRange, 6)) {
    const [, y] = place([0, value]);
    add(frame, "line", { class: "grid", y1: y, y2: y, x2: w });
    add(frame, "text", { x: -5, y: y + 4, "text-anchor": "end" }, label);
  }
  add(frame, "text", { x: w / 2, y: h + 33 }, xLabel);
  add(frame, "text", { transform: `translate(${12 - left} ${h / 2}) rotate(-90)` }, yLabel);
  return { svg, plot: add(frame, "svg", { width: w, height: h }), place, w };
}

function shortened(name) {
  return name.length > 18 ? `${name.slice(0, 8)}…${name.slice(-8)}` : name;
}

export function drawSeries({ name, colour, rows }, width, named, valueUnit) {
  const newest = rows.at(-1)[0];
  const span = newest - rows[0][0] || 1;
  const [unit, seconds] = span > 7200 ? ["h", 3600] : span > 180 ? ["min", 60] : ["s", 1];
  const edge = sign => rows.map(([time, value, reach]) => [(time - newest) / seconds, value + sign * reach]);
  // The band of the first rows can be vast, so the typical one sets the scale.
  const typical = rows.map(row => row[2]).sort((a, b) => a - b)[rows.length >> 1];
  const yRange = extent(rows.flatMap(([, value]) => [value - typical, value + typical]), 0.1);
  const label = `${named ? shortened(name) : "value"} (${valueUnit || "sensors' unit"})`;
  const { svg, plot, place } = axes(width, named ? 200 : 300, leftMargin(yRange),
    [[-span / seconds, 0.01 * span / seconds], yRange], [`time before the latest estimate (${unit})`, label]);
  add(plot, "polygon", { points: [...edge(1), ...edge(-1).reverse()].map(place), fill: colour, opacity: 0.18 });
  add(plot, "polyline", { points: edge(0).map(place), fill: "none", stroke: colour, "stroke-width": 1.6 });
  const [cx, cy] = place(edge(0).at(-1));
  add(plot, "circle", { cx, cy, r: 3, fill: colour });
  return svg;
}

export class FloorMap {
  trails = new Map();

  draw({ floor, sensors, targets }, width, chosen) {
    this.extendTrails(targets);
    const { svg, plot, place, scale, w } = this.fit(floor, width);
    for (const wall of floor.walls) add(plot, "polyline", { class: "wall", points: wall.map(place) });

    const labels = [];
    const zoneLabels = Object.entries(floor.zones).map(([name, corners]) => {
      const points = corners.map(place);
      add(plot, "polygon", { class: "zone", points });
      const [x, y] = [0, 1].map(axis => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
      return [shortened(name), x, y + 8, 0, "zone-name"];
    });
    const heaviest = Math.max(...sensors.map(sensor => sensor.weight)) || 1;
    const size = sensors.length > FEW_ANCHORS ? 0.5 : 1;
    for (const { label, position, weight, colour, status } of sensors) {
      if (!position) continue;
      const [x, y] = place(position);
      const r = size * (5 + 7 * Math.sqrt(weight / heaviest));
      add(plot, "polygon", { points: [x, y - r, x + 0.87 * r, y + r / 2, x - 0.87 * r, y + r / 2], fill: colour });
      if (status !== "ok") {
        add(plot, "circle", { class: "ring", cx: x, cy: y, r: r + 3 });
        labels.unshift([`${shortened(label)}: ${status}`, x, y, r + 3, "label flagged"]);
      } else if (sensors.length <= FEW_ANCHORS) labels.push([shortened(label), x, y, r, "label"]);
    }

    for (const { name, mean, ellipse: [major, minor, angle], colour } of targets) {
      const [cx, cy] = place(mean);
      const prominent = name === chosen || targets.length <= FEW_TARGETS;
      const group = add(plot, "g", { fill: colour, stroke: colour, opacity: chosen && name !== chosen ? 0.35 : 1 });
      if (prominent) {
        this.trails.get(name).map(place).forEach((point, index, trail) => index && add(group, "polyline",
          { points: [trail[index - 1], point], "stroke-width": 2, opacity: index / trail.length }));
        if (name !== "default") labels.push([shortened(name), cx, cy, 4 + Math.min(minor * scale, 20), "label"]);
      }
      add(group, "ellipse", { cx, cy, rx: major * scale, ry: minor * scale, "fill-opacity": prominent ? 0.15 : 0.06,
        "stroke-opacity": prominent ? 1 : 0.4, transform: `rotate(${-angle} ${cx} ${cy})` });
      add(group, "circle", { class: "target", cx, cy, r: prominent ? 3.5 : 2 });
    }
    writeLabels(plot, [...labels, ...zoneLabels], w);
    return svg;
  }

  extendTrails(targets) {
    this.trails = new Map(targets.map(({ name, mean }) => {
      const trail = this.trails.get(name) ?? [];
      return [name, `${trail.at(-1)}` === `${mean}` ? trail : [...trail.slice(-TRAIL), mean]];
    }));
  }

  /** Axes around the floor, with a metre as long in x as in y. */
  fit({ box: [low, high] }, width) {
    const left = leftMargin([low[1], high[1]]) + LETTER;
    const w = width - left - MARGIN.right;
    const [across, up] = [0, 1].map(axis => high[axis] - low[axis] || 1);
    const clear = 56; // px kept free for the outermost anchors' names
    const h = Math.min(Math.max((w - clear) * up / across + clear, 220), 520);
    const scale = Math.min((w - clear) / across, (h - clear) / up);
    const ranges = [w, h].map((pixels, axis) =>
      [-1, 1].map(side => (low[axis] + high[axis] + side * pixels / scale) / 2));
    return { ...axes(width, h + MARGIN.top + MARGIN.bottom, left, ranges, ["x (m)", "y (m)"]), scale };
  }
}

/** Put each label above its mark, or else below it. One that fits in neither place is left out. */
function writeLabels(plot, labels, width) {
  const taken = [];
  for (const [text, markX, markY, radius, kind] of labels) {
    const half = LETTER * text.length / 2;
    if (markX < 0 || markX > width) continue;
    const x = Math.min(Math.max(markX, half), width - half);
    const y = [markY - radius - 4, markY + radius + 12].find(y =>
      taken.every(other => Math.abs(other.y - y) > 13 || Math.abs(other.x - x) > other.half + half));
    if (y === undefined) continue;
    taken.push({ x, y, half });
    add(plot, "text", { class: kind, x, y }, text);
  }
}
