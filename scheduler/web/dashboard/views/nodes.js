// The nodes as a heat map, and the fullest of them as a table.

import { ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { byText, matches, resourceName, resourcesOf } from "../core/format.js";
import { card, empty, loaded, noMatch, nodeLink, none, table, tag } from "../parts/blocks.js";
import { choice, paged, resourceChoice, search } from "../parts/controls.js";
import { grouped } from "../parts/heat-layout.js";
import "../parts/heat-map.js";
import { meter } from "../parts/meter.js";

export const title = "Nodes";

export const needs = ({ resource, by }) => ({ list: ours(["node-map"], { resource, by }) });

export function draw({ q, by, sort, open }, { list }) {
  const map = list?.body;
  const nodes = map
    ? nodesOf(map).filter((node) => matches(q, node.name, node.group, node.state))
    : [];
  if (sort) nodes.sort(byUse);
  const opened = open?.match(/^node:(.*)/)?.[1];
  return [
    card(
      title,
      [map && choices(map, by), search("Search nodes")],
      loaded(list, () => {
        if (nodes.length)
          return h("div.padded", h("heat-map", { model: { groups: grouped(nodes, by), opened } }));
        return map.names.length
          ? noMatch("node")
          : empty("No nodes", "Nothing can start until the cluster has one.");
      }),
    ),
    nodes.length > 0 && card(`Fullest by ${resourceName(map.resource)}`, null, fullest(nodes, by)),
  ];
}

const byUse = (a, b) => b.percent - a.percent;

const nodesOf = ({ names, percent, states, groups }) =>
  names
    .map((name, at) => ({ name, percent: percent[at], state: states[at], group: groups[at] ?? "" }))
    .sort((a, b) => byText(a.name, b.name));

function choices({ resource, resources, labels }, by) {
  const keys = [...new Set([...labels, by].filter(Boolean))];
  return [
    resourceChoice(resourcesOf(Object.fromEntries([resource, ...resources].map((name) => [name])))),
    choice("Group by", "by", [["", "Nothing"], ...keys.map((key) => [key, key])]),
    choice("Order", "sort", [
      ["", "Name"],
      ["used", "Most used"],
    ]),
  ];
}

function fullest(nodes, by) {
  const [shown, pager] = paged(nodes.toSorted(byUse), "page", 10);
  const rows = shown.map(({ name, percent, state, group }) => [
    name,
    [nodeLink(name), " ", state !== "ready" && tag(state)],
    ...(by ? [group || none()] : []),
    meter({ used: Math.max(0, percent), limit: 100 }),
    percent < 0 ? none() : `${percent}%`,
  ]);
  return [
    table(["Node", ...(by ? ["Group"] : []), "Share of its capacity.bar", "Used.number"], rows),
    pager,
  ];
}
