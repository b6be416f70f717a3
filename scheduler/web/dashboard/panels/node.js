// One node: how full it is, and with what.

import { inPartition } from "../core/api.js";
import { h } from "../core/dom.js";
import { amounts, count, resourcesOf } from "../core/format.js";
import { facts, loaded, section } from "../parts/blocks.js";
import { gauge } from "../parts/meter.js";
import { podsOfNode } from "../parts/pods.js";

export const heading = (name) => ["Node", name];

export const needs = (name) => ({ node: inPartition(["node", name]) });

export const draw = (_, replies) =>
  loaded(replies.node, (node) => {
    const { capacity = {}, allocated, occupied, allocations = [], foreignAllocations = [] } = node;
    const used = (name) => (allocated?.[name] ?? 0) + (occupied?.[name] ?? 0);
    const pods = [...allocations, ...foreignAllocations];
    return [
      facts([
        ["State", node.schedulable ? "Schedulable" : "Cordoned"],
        ["Taints", node.taints?.map((taint) => h("div", h("code", taint)))],
        ["Other schedulers", amounts(occupied)],
        ["Promised to", node.reservations && count(node.reservations.length, "waiting pod")],
      ]),
      section(
        "Resources",
        resourcesOf(capacity)
          .filter((name) => capacity[name])
          .map((name) => gauge(name, used(name), capacity[name])),
      ),
      section("Pods", pods.length ? podsOfNode(pods) : h("p.faint", "None")),
      node.labels &&
        section(
          "Labels",
          Object.entries(node.labels).map(([key, value]) =>
            h("div", { key }, h("code", h("span.faint", `${key}=`), value)),
          ),
        ),
    ];
  });
