// The whole queue tree.

import { inPartition } from "../core/api.js";
import { h } from "../core/dom.js";
import { card, loaded, noMatch } from "../parts/blocks.js";
import { choice, chosenResource, paged, resourceChoice, search } from "../parts/controls.js";
import { treeLegend, treeResources, treeRows, treeTable } from "../parts/tree.js";

const ORDERS = [
  ["", "Name"],
  ["used", "Most used"],
  ["pending", "Most pending"],
];

export const title = "Queues";

export const needs = () => ({ list: inPartition(["queues"]) });

export function draw(state, { list }) {
  const names = list?.body ? treeResources(list.body) : [];
  const resource = chosenResource(names);
  const tools = [resourceChoice(names), choice("Order", "sort", ORDERS), search("Search queues")];
  return card(
    title,
    tools,
    loaded(list, (root) => {
      const [rows, pager] = paged(treeRows(root, resource, state), "page", 100);
      return rows.length
        ? [treeTable(rows, resource), h("footer", treeLegend(), pager)]
        : noMatch("queue");
    }),
  );
}
