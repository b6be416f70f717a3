// Cards, tables and links that every view is made of.

import { h } from "../core/dom.js";
import { age, number } from "../core/format.js";
import { opening } from "../core/route.js";

export const card = (title, tools, ...body) =>
  h("section.card", h("header", h("h2", title), h("div.tools", tools)), ...body);

export const section = (title, ...body) => h("section.part", h("h3", title), ...body);

export const empty = (title, hint) => h("div.empty", h("strong", title), hint && h("p", hint));

export const noMatch = (what) => empty(`No ${what} matches`, "Change the search or the filters.");

export const tag = (text, tone) => h("span.tag", { class: tone }, text);

export const none = () => h("span.faint", "–");

export const tally = (value, tone) => (value ? h("span", { class: tone }, number(value)) : none());

/** Draws a reply once it is there. */
export function loaded(reply, draw) {
  if (reply?.body) return draw(reply.body);
  return reply?.error ? empty(reply.error) : h("div.empty", { "aria-busy": true }, "Loading…");
}

/** A heading may end in a class for its column, as in "Used.number". A row is `[key, ...cells]`. */
export function table(headings, rows) {
  const columns = headings.map((each) => each.split("."));
  const head = columns.map(([text, kind]) => h("th", { scope: "col", class: kind }, text));
  const body = rows.map(([key, ...cells]) =>
    h(
      "tr",
      { key },
      cells.map((cell, index) => h("td", { class: columns[index][1] }, cell)),
    ),
  );
  return h("div.scroller", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** Leaves out the names that have no value. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  const rows = given.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value)));
  return h("dl.facts", rows);
}

export function since(seconds, suffix = "") {
  const date = new Date(seconds * 1000);
  return h("time", { datetime: date.toISOString(), title: date.toString() }, age(seconds) + suffix);
}

export function panelLink(text, kind, ...names) {
  const href = opening(kind, ...names);
  return h("a", { href, "aria-current": href === location.hash || null }, text);
}

export const queueLink = (path) => path && panelLink(path, "queue", path);
export const nodeLink = (name) => name && panelLink(name, "node", name);
export const appLink = (namespace, id) => id && panelLink(id, "app", namespace, id);
export const podLink = (namespace, name, text = name) =>
  panelLink(text, "why", namespace, "pod", name);
