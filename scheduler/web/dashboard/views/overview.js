// The cluster at a glance.

import { inPartition, ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, number, outOf, resourceName, resourcesOf } from "../core/format.js";
import { to } from "../core/route.js";
import { blockers, nothingWaits } from "../parts/blockers.js";
import { card, loaded } from "../parts/blocks.js";
import { usageChart } from "../parts/chart.js";
import { chosenResource, resourceChoice } from "../parts/controls.js";
import { meter } from "../parts/meter.js";
import {
  allQueues,
  figures,
  treeLegend,
  treeResources,
  treeRows,
  treeTable,
} from "../parts/tree.js";

const MOST_ROWS = 12;
const MOST_TILES = 4;

export const title = "Overview";

export const needs = () => ({
  tree: inPartition(["queues"]),
  waiting: ours(["waiting"], { limit: 3 }),
  history: ours(["history", "root"]),
});

export const draw = (state, { tree, waiting, history }) =>
  loaded(tree, (root) => {
    const names = treeResources(root);
    const resource = chosenResource(names);
    const rows = treeRows(root, resource, { ...state, sort: "used" }).slice(0, MOST_ROWS);
    const more = (view, text) => h("a", { href: to(view, { resource: state.resource }) }, text);
    return [
      h("div.tiles", resourceTiles(root), waiting?.body && waitingTile(waiting.body)),
      h(
        "div.pair",
        card(
          "Usage over time",
          resourceChoice(names),
          h("div.padded", usageChart(history, root, resource)),
        ),
        card(
          "Largest blockers",
          more("waiting", "All waiting work"),
          loaded(waiting, ({ groups }) => (groups.length ? blockers(groups) : nothingWaits())),
        ),
      ),
      card(
        `Queues by ${resourceName(resource)}`,
        [treeLegend(), more("queues", `All ${count(allQueues(root).length, "queue")}`)],
        treeTable(rows, resource),
      ),
    ];
  });

function resourceTiles(root) {
  const capacity = root.maxResource ?? {};
  const isNotable = (name) =>
    name !== "pods" &&
    (["vcore", "memory"].includes(name) ||
      root.allocatedResource?.[name] ||
      root.pendingResource?.[name]);
  const apps = tile(
    "Running apps",
    number(root.runningApps ?? 0),
    to("apps"),
    `with ${count(root.allocatedResource?.pods ?? 0, "pod")}`,
  );
  if (!capacity.vcore)
    return [tile("Nodes", "None", to("nodes"), "Nothing can start without one"), apps];
  return [
    resourcesOf(capacity)
      .filter(isNotable)
      .slice(0, MOST_TILES)
      .map((name) => {
        const [used, , limit, pending] = figures(root, name);
        return tile(
          resourceName(name),
          `${Math.floor((100 * used) / limit)}%`,
          to("nodes", { resource: name }),
          outOf(name, used, limit),
          meter({ used, pending, limit }),
        );
      }),
    apps,
  ];
}

const waitingTile = ({ pods, causes }) =>
  tile(
    "Waiting pods",
    h("span", { class: pods > 0 && "waits" }, number(pods)),
    to("waiting"),
    `behind ${count(causes, "blocker")}`,
  );

const tile = (label, figure, href, detail, bar) =>
  h(
    "a.tile",
    { key: label, href },
    h("span.label", label),
    h("div", h("b", figure), h("span", detail)),
    bar,
  );
