// Asks the node for its state, again and again, and keeps the page in step with it.
// Names come from the network, so they reach the page only through `textContent`.
import { FloorMap, drawSeries, rounded } from "./charts.js";

const PAUSE = 200; // ms between an answer and the next request: the node's own tick
const PATIENCE = 4000; // ms before a request counts as lost

const sections = new Map();

/** Make `parent` hold one copy of a template for each item. Reusing them keeps taps and scrolling. */
function repeat(parent, template, items, fill) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append(copy(template));
  items.forEach((item, index) => fill(parent.children[index], item));
}

function copy(template) {
  return document.getElementById(template).content.firstElementChild.cloneNode(true);
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function rate(perSecond) {
  const [amount, unit] = perSecond && perSecond < 0.5 ? [perSecond * 60, "min"] : [perSecond, "s"];
  return `${amount.toLocaleString("en", { maximumFractionDigits: amount < 10 ? 1 : 0 })} /${unit}`;
}

function age(seconds) {
  if (seconds < 2) return "now";
  return seconds < 120 ? `${seconds.toFixed(0)} s ago` : `${(seconds / 60).toFixed(0)} min ago`;
}

function estimate({ mean, std }, unit) {
  return `${mean.map(value => rounded(value, std)).join(", ")} ±\u00a0${rounded(std, std)}\u00a0${unit}`;
}

function fillNameAndStatus(row, { name, colour, status }, detail) {
  write(row.querySelector(".name span"), name);
  row.querySelector(".name i").style.background = colour;
  row.classList.toggle("flagged", status !== "ok");
  write(row.querySelector(".badge"), status);
  write(row.querySelector("small"), detail);
}

class Section {
  element = document.querySelector("main").appendChild(copy("view"));
  map = new FloorMap();
  chosen = null;

  part(selector) {
    return this.element.querySelector(selector);
  }

  show(view) {
    if (!view.targets.some(target => target.name === this.chosen)) this.chosen = null;
    write(this.part("h2"), view.name);
    write(this.part(".trouble"), view.trouble);
    this.showRates(view);
    this.showSensors(view);
    this.showTargets(view);
    repeat(this.part(".notes"), "note", view.notes, write);

    const width = this.part(".charts").clientWidth;
    const charts = view.floor
      ? [this.map.draw(view, width, this.chosen)]
      : view.series.map(series => drawSeries(series, width, view.series.length > 1, view.unit));
    this.part(".charts").replaceChildren(...charts);
    const key = view.floor
      ? "▲ anchor, larger with more weight · ● estimate, in its 95% ellipse"
      : "The fused value, in its 95% band";
    const hint = view.floor && view.targets.length > 1 ? " · pick a target in the list to find it" : "";
    write(this.part(".key"), view.targets.length ? key + hint : "Waiting for the first estimate…");
  }

  showRates({ rates, counts }) {
    const figures = [
      ...Object.entries(rates).map(([name, value]) => [name, rate(value)]),
      ...Object.entries(counts).map(([name, value]) => [name, value.toLocaleString("en")]),
    ];
    repeat(this.part(".rates"), "rate", figures, (figure, texts) =>
      texts.forEach((text, index) => write(figure.children[index], text)));
  }

  showSensors({ sensors, unit }) {
    const flagged = sensors.filter(sensor => sensor.status !== "ok");
    const listed = [...flagged, ...sensors.filter(sensor => sensor.status === "ok")];
    const heaviest = Math.max(...sensors.map(sensor => sensor.weight)) || 1;
    write(this.part(".sensors-title"), `Sensors: ${sensors.length}, ${flagged.length || "none"} flagged`);
    repeat(this.part(".sensors tbody"), "sensor", listed, (row, sensor) => {
      const { weight, colour, noise_std: noise, status, reason } = sensor;
      fillNameAndStatus(row, sensor, status === "ok" ? "" : reason);
      write(row.querySelector(".weight span"), `${(100 * weight).toFixed(heaviest < 0.02 ? 2 : 1)}%`);
      Object.assign(row.querySelector(".weight i").style,
        { width: `${100 * weight / heaviest}%`, background: colour });
      write(row.cells[2], noise === null ? "–" : `${rounded(noise, noise)} ${unit}`);
    });
  }

  showTargets({ targets, crowded, floor, unit }) {
    write(this.part(".targets-title"), `Targets: ${crowded ? "the latest " : ""}${targets.length}`);
    repeat(this.part(".targets tbody"), "target", targets, (row, target) => {
      fillNameAndStatus(row, target, target.zone);
      write(row.cells[1], estimate(target, floor ? "m" : unit));
      write(row.cells[3], age(target.age));
      row.classList.toggle("chosen", target.name === this.chosen);
      row.onclick = () => { this.chosen = this.chosen === target.name ? null : target.name; };
    });
  }
}

function show(views) {
  for (const [name, section] of sections) {
    if (views.some(view => view.name === name)) continue;
    section.element.remove();
    sections.delete(name);
  }
  for (const view of views) {
    if (!sections.has(view.name)) sections.set(view.name, new Section());
    sections.get(view.name).show(view);
  }
}

async function refresh() {
  const views = await fetch("state.json", { signal: AbortSignal.timeout(PATIENCE) })
    .then(response => response.json())
    .catch(() => null);
  setTimeout(() => requestAnimationFrame(refresh), PAUSE); // a hidden tab asks for nothing
  document.body.classList.toggle("offline", !views);
  write(document.getElementById("link"), views ? "Live" : "No answer from the node. Trying again…");
  if (views) show(views);
}

refresh();
