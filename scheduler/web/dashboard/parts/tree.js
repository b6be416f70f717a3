// The queue tree as a table, for one resource.

import { h } from "../core/dom.js";
import { amount, byText, matches, number, resourcesOf } from "../core/format.js";
import { changed, go } from "../core/route.js";
import { none, panelLink, table, tag } from "./blocks.js";
import { meter, swatch } from "./meter.js";

// A larger tree starts with only the root open.
const MOST_OPEN = 40;
const SORTED_BY = new Map([
  ["used", "allocatedResource"],
  ["pending", "pendingResource"],
]);

export const allQueues = (queue) => [queue, ...(queue.children ?? []).flatMap(allQueues)];

export function treeResources(root) {
  const sets = (each) => [each.maxResource, each.guaranteedResource, each.pendingResource];
  return resourcesOf(root.allocatedResource, ...allQueues(root).flatMap(sets));
}

/** A search shows its matches and their ancestors, whatever is folded. */
export function treeRows(root, resource, { q, sort, toggled = "" }) {
  const flipped = toggled.split(" ").filter(Boolean);
  const isSmall = allQueues(root).length <= MOST_OPEN;
  const size = (queue) => queue[SORTED_BY.get(sort)]?.[resource] ?? 0;
  const order = (a, b) => size(b) - size(a) || byText(a.queuename, b.queuename);

  function visit(queue, depth, above) {
    const path = queue.queuename;
    const limit = Math.min(above, queue.maxResource?.[resource] ?? Infinity);
    const isOpen = Boolean(q) || (isSmall || !depth) !== flipped.includes(path);
    const children = isOpen ? (queue.children ?? []).toSorted(order) : [];
    const below = children.flatMap((child) => visit(child, depth + 1, limit));
    const next = flipped.includes(path)
      ? flipped.filter((each) => each !== path)
      : [...flipped, path];
    const toggle = q ? null : () => go(changed({ toggled: next.join(" ") }), { replace: true });
    return below.length || matches(q, path)
      ? [{ queue, depth, limit, isOpen, toggle }, ...below]
      : [];
  }
  return visit(root, 0, Infinity);
}

export function treeTable(rows, resource) {
  const headings = [
    "Queue",
    "Share of its limit.bar",
    "Used.number",
    "Guaranteed.number",
    "Max.number",
    "Pending.number",
    "Running apps.number",
  ];
  return table(
    headings,
    rows.map((row) => cells(row, resource)),
  );
}

export const treeLegend = () =>
  h(
    "div.legend",
    swatch("used", "Used"),
    swatch("pending", "Pending"),
    swatch("guaranteed", "Guaranteed"),
  );

function cells(row, resource) {
  const { queue, limit } = row;
  const [used, guaranteed, , pending] = figures(queue, resource);
  const { runningApps = 0, maxRunningApps } = queue;
  return [
    queue.queuename,
    name(row, pending > 0 && used < guaranteed),
    meter({ used, pending, guaranteed, limit: limit < Infinity ? limit : 0 }),
    ...figureCells(queue, resource),
    [number(runningApps), maxRunningApps && h("span.faint", ` of ${number(maxRunningApps)}`)],
  ];
}

export function figures(queue, resource) {
  const { allocatedResource, guaranteedResource, maxResource, pendingResource } = queue;
  return [
    allocatedResource?.[resource] ?? 0,
    guaranteedResource?.[resource],
    maxResource?.[resource],
    pendingResource?.[resource] || undefined,
  ];
}

export const figureCells = (queue, resource) =>
  figures(queue, resource).map((value, index) =>
    value === undefined
      ? none()
      : h("span", { class: index === 3 && "waits" }, amount(resource, value)),
  );

function name({ queue, depth, isOpen, toggle }, isStarved) {
  const path = queue.queuename;
  const props = {
    type: "button",
    onclick: toggle,
    "aria-expanded": isOpen,
    "aria-label": `Children of ${path}`,
  };
  return h(
    "div.branch",
    { style: { "--depth": depth } },
    queue.children && toggle ? h("button.fold", props) : h("span.fold"),
    panelLink(path.split(".").at(-1), "queue", path),
    !isOpen && queue.children && h("span.faint", number(queue.children.length)),
    queue.status === "Draining" && tag("draining"),
    !queue.isManaged && tag("dynamic"),
    isStarved && tag("below guarantee", "pending"),
  );
}
