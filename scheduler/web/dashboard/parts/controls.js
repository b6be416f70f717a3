// Searching, choosing and paging. Each control shows a parameter of the URL, and changes it.

import { h } from "../core/dom.js";
import { number, resourceName } from "../core/format.js";
import { changed, current, filter } from "../core/route.js";

export const PAGE_SIZE = 50;

export function search(label) {
  const value = current().q ?? "";
  // One step in the history for a search, not one for each letter.
  const oninput = ({ target }) => filter({ q: target.value }, { replace: Boolean(current().q) });
  const props = { type: "search", placeholder: label, "aria-label": label, spellcheck: false };
  return h("input", { ...props, value, oninput });
}

/** An option is `[value, text]`. */
export function choice(label, param, options, value = current()[param] ?? "") {
  const onchange = ({ target }) => filter({ [param]: target.value });
  const items = options.map(([each, text]) => h("option", { key: each, value: each }, text));
  return h(
    "label.choice",
    h("span", label),
    h("select", { value, onchange, "aria-label": label }, items),
  );
}

export function chosenResource(names) {
  const { resource } = current();
  return names.includes(resource) ? resource : (names[0] ?? "vcore");
}

export function resourceChoice(names) {
  const options = names.map((name) => [name, resourceName(name)]);
  return names.length > 0 && choice("Resource", "resource", options, chosenResource(names));
}

/** A filter that a link has set, with a way to remove it. */
export function chip(param) {
  const value = current()[param];
  const props = { href: changed({ [param]: "", after: "" }), title: "Remove this filter" };
  return value && h("a.chip", props, `${param}: ${value} ×`);
}

/** For a list that the server pages. */
export function serverPager({ body, total, next }) {
  const first = current().after && changed({ after: "" });
  const text = `${number(body.length)} of ${number(total)}`;
  return pager(text, [
    ["First", first],
    ["Next", next && changed({ after: next })],
  ]);
}

/** Returns the items of the open page, and the pager. */
export function paged(items, param = "page", size = PAGE_SIZE) {
  const last = Math.max(1, Math.ceil(items.length / size));
  const page = Math.min(last, Math.max(1, parseInt(current()[param]) || 1));
  const shown = items.slice((page - 1) * size, page * size);
  const from = (page - 1) * size;
  const text = `${number(from + 1)}–${number(from + shown.length)} of ${number(items.length)}`;
  const link = (target) => target >= 1 && target <= last && changed({ [param]: target });
  return [
    shown,
    pager(text, [
      ["Previous", link(page - 1)],
      ["Next", link(page + 1)],
    ]),
  ];
}

function pager(text, steps) {
  const links = steps.map(([label, href]) => h("a.button", { href: href || null }, label));
  return steps.some(([, href]) => href) && h("div.pager", h("span", text), links);
}
