// A queue's usage over time, with its demand stacked on top.

import { h, render } from "../core/dom.js";
import { amount, clock, resourceName, unitOf } from "../core/format.js";
import { empty, loaded } from "./blocks.js";
import { swatch } from "./meter.js";

export function usageChart(reply, queue, resource) {
  if (reply?.status === 404 || reply?.body?.times.length < 2) {
    return empty("No history yet", "This replica takes a sample every 10 seconds.");
  }
  return loaded(reply, ({ times, used, pending }) => {
    const series = (set) => set[resource] ?? times.map(() => 0);
    const limits = {
      max: queue.maxResource?.[resource],
      guaranteed: queue.guaranteedResource?.[resource],
    };
    return h("usage-chart", {
      model: { resource, times, used: series(used), pending: series(pending), ...limits },
      tabindex: 0,
      role: "group",
      "aria-label": `${resourceName(resource)} of ${queue.queuename} over time. Arrow keys move.`,
    });
  });
}

class UsageChart extends HTMLElement {
  #model;
  // The sample that is read out, or null for the latest.
  #index = null;

  constructor() {
    super();
    this.onpointerleave = this.onblur = () => this.#point(null);
    this.onpointermove = ({ clientX }) => {
      const { left, width } = this.querySelector("svg").getBoundingClientRect();
      this.#point(Math.round(((clientX - left) / width) * (this.#model.times.length - 1)));
    };
    this.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
      if (!step || event.altKey) return;
      event.preventDefault();
      this.#point((this.#index ?? this.#model.times.length - 1) + step);
    };
  }

  set model(model) {
    this.#model = model;
    this.#point(this.#index);
  }

  #point(index) {
    this.#index =
      index === null ? null : Math.max(0, Math.min(this.#model.times.length - 1, index));
    render(this, readout(this.#model, this.#index), plot(this.#model, this.#index));
  }
}
customElements.define("usage-chart", UsageChart);

function readout({ resource, times, used, pending, max, guaranteed }, index) {
  const at = index ?? times.length - 1;
  const item = (kind, text, value) => swatch(kind, [`${text} `, h("b", amount(resource, value))]);
  return h(
    "div.legend",
    { "aria-live": index === null ? "off" : "polite" },
    item("used", "Used", used[at]),
    item("pending", "Pending", pending[at]),
    guaranteed > 0 && item("floor", "Guaranteed", guaranteed),
    max > 0 && item("ceiling", "Max", max),
    h("span.when", `at ${clock(times[at])}`),
  );
}

function plot({ resource, times, used, pending, max = 0, guaranteed = 0 }, index) {
  const demand = used.map((value, at) => value + pending[at]);
  const ticks = ticksUpTo(resource, Math.max(...demand, guaranteed, max, 1));
  const x = (at) => (100 * (times[at] - times[0])) / (times.at(-1) - times[0]);
  const y = (value) => 100 - (100 * value) / ticks.at(-1);
  const points = (values) => values.map((value, at) => `${x(at)},${y(value)}`);
  const level = (kind, value) => h("path", { class: kind, d: `M0,${y(value)}H100` });
  return h(
    "div.plot",
    { "aria-hidden": true },
    h(
      "div.levels",
      ticks.map((value) => h("span", amount(resource, value))),
    ),
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      ticks.map((value) => level("grid", value)),
      h("polygon.pending", { points: [...points(demand), ...points(used).reverse()].join(" ") }),
      h("polygon.used", { points: [...points(used), "100,100 0,100"].join(" ") }),
      pending.some(Boolean) && h("polyline.pending", { points: points(demand).join(" ") }),
      h("polyline.used", { points: points(used).join(" ") }),
      guaranteed > 0 && level("floor", guaranteed),
      max > 0 && level("ceiling", max),
      index !== null && h("path.cursor", { d: `M${x(index)},0V100` }),
    ),
    h(
      "div.times",
      [times[0], (times[0] + times.at(-1)) / 2, times.at(-1)].map((at) => h("span", clock(at))),
    ),
  );
}

function ticksUpTo(resource, top) {
  const unit = unitOf(resource, top);
  const rough = Math.max(1, top / 4) / unit;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = unit * power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}
