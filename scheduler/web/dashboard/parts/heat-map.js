// One cell for each node, on a canvas, since 5,000 elements would make every update slow.

import { h, render } from "../core/dom.js";
import { count } from "../core/format.js";
import { go, opening } from "../core/route.js";
import { layOut, neighbour } from "./heat-layout.js";
import { swatch } from "./meter.js";

// The least percentage of each shade.
const SHADES = [
  [0, "0%"],
  [1, "1–24"],
  [25, "25–49"],
  [50, "50–74"],
  [75, "75–94"],
  [95, "95–100%"],
];
const LABELLED_FROM = 100;

const usage = ({ percent }) => (percent < 0 ? "has none" : `${percent}%`);
const describe = (node) =>
  [node.name, usage(node), node.state !== "ready" && node.state, node.group]
    .filter(Boolean)
    .join(" · ");

class HeatMap extends HTMLElement {
  #model;
  #layout = { cells: [], headings: [], height: 0 };
  // By name, so that it survives an update.
  #pointed;
  #observer = new ResizeObserver(() => requestAnimationFrame(this.#draw));

  connectedCallback() {
    this.#observer.observe(this);
    addEventListener("themechange", this.#draw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    removeEventListener("themechange", this.#draw);
  }

  set model(model) {
    this.#model = model;
    this.#draw();
  }

  #draw = () => {
    if (!this.clientWidth) return;
    this.#layout = layOut(this.#model.groups, this.clientWidth);
    this.#point(this.#cell(this.#pointed));
    const colours = [...this.querySelectorAll(".swatch.shade")].map((each) => {
      const { backgroundColor, color } = getComputedStyle(each);
      return { fill: backgroundColor, ink: color };
    });
    paint(this.querySelector("canvas"), this.#layout, colours);
  };

  #cell(name) {
    return this.#layout.cells.find((cell) => cell.node.name === name);
  }

  #under({ offsetX: x, offsetY: y }) {
    return this.#layout.cells.find(
      (cell) => x >= cell.x && x <= cell.x + cell.width && y >= cell.y && y <= cell.y + cell.height,
    );
  }

  #point(cell) {
    this.#pointed = cell?.node.name;
    const { cells, headings, height } = this.#layout;
    const canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": `Heat map of ${count(cells.length, "node")}. Arrow keys move, and Enter opens a node.`,
      style: { height: `${height}px` },
      onfocus: () => this.#point(this.#cell(this.#pointed) ?? this.#layout.cells[0]),
      onpointermove: (event) => this.#point(this.#under(event)),
      onpointerleave: ({ target }) => target.matches(":focus") || this.#point(),
      onclick: (event) => open(this.#under(event)),
      onkeydown: (event) => this.#press(event),
    });
    const readout = h("span.readout", { "aria-live": "polite" }, cell && describe(cell.node));
    render(
      this,
      legend(readout),
      h(
        "div.field",
        canvas,
        headings.map(heading),
        ring("opened", this.#cell(this.#model.opened)),
        ring("pointed", cell),
      ),
    );
  }

  #press(event) {
    const { cells } = this.#layout;
    const cell = this.#cell(this.#pointed) ?? cells[0];
    const move = {
      ArrowLeft: () => cells[cells.indexOf(cell) - 1],
      ArrowRight: () => cells[cells.indexOf(cell) + 1],
      ArrowUp: () => neighbour(cells, cell, -1),
      ArrowDown: () => neighbour(cells, cell, 1),
      Home: () => cells[0],
      End: () => cells.at(-1),
    }[event.key];
    if (event.key === "Enter") open(cell);
    if (!move || event.altKey) return;
    event.preventDefault();
    this.#point(move() ?? cell);
    this.querySelector(".pointed").scrollIntoView({ block: "nearest" });
  }
}
customElements.define("heat-map", HeatMap);

function open(cell) {
  if (cell) go(opening("node", cell.node.name));
}

const box = ({ x, y, width, height }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: height && `${height}px`,
});

const ring = (kind, cell) => cell && h("div.ring", { class: kind, style: box(cell) });

function heading(place) {
  const having = place.nodes.filter((node) => node.percent >= 0);
  const mean = Math.round(having.reduce((sum, node) => sum + node.percent, 0) / having.length);
  const figures = count(place.nodes.length, "node") + (having.length ? `, mean ${mean}%` : "");
  return h("div.group", { style: box(place) }, h("b", place.title), h("span.faint", figures));
}

const legend = (readout) =>
  h(
    "div.legend",
    SHADES.map(([, text], index) => swatch(`shade shade-${index}`, text)),
    swatch("absent", "Has none"),
    swatch("tainted", "Tainted"),
    swatch("cordoned", "Cordoned"),
    readout,
  );

function paint(canvas, { cells, height }, colours) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `500 12px ${getComputedStyle(canvas).fontFamily}`;
  for (const cell of cells) {
    const shade = SHADES.findLastIndex(([least]) => cell.node.percent >= least);
    const { fill, ink } = colours[Math.max(0, shade)];
    pen.fillStyle = pen.strokeStyle = fill;
    if (shade < 0) pen.strokeRect(cell.x + 0.5, cell.y + 0.5, cell.width - 1, cell.height - 1);
    else pen.fillRect(cell.x, cell.y, cell.width, cell.height);
    pen.fillStyle = pen.strokeStyle = ink;
    mark(pen, cell);
    if (cell.width >= LABELLED_FROM) label(pen, cell);
  }
}

// A shape, not a colour, tells the state.
function mark(pen, { node, x, y, width, height }) {
  if (node.state === "ready") return;
  const [size, right] = [Math.min(14, height), x + width];
  const outline =
    node.state === "tainted"
      ? `M${right},${y}v${size * 0.6}L${right - size * 0.6},${y}z`
      : `M${right - 2},${y + 2}l${4 - size},${size - 4}m0,${4 - size}l${size - 4},${size - 4}`;
  pen[node.state === "tainted" ? "fill" : "stroke"](new Path2D(outline));
}

// What tells nodes apart comes last in a name, before any domain.
function label(pen, { node, x, y, width }) {
  let name = node.name.replace(/\.[a-z].*/, "");
  while (pen.measureText(name).width > width - 26) name = `…${name.slice(2)}`;
  pen.fillText(name, x + 9, y + 20);
  pen.fillText(usage(node), x + 9, y + 38);
}
