// One queue: all its resources, its history and its policies.

import { inPartition, ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { amounts, number, resourceName, resourcesOf } from "../core/format.js";
import { to } from "../core/route.js";
import { facts, loaded, queueLink, section, table } from "../parts/blocks.js";
import { usageChart } from "../parts/chart.js";
import { chosenResource, resourceChoice } from "../parts/controls.js";
import { figureCells } from "../parts/tree.js";

const HEADINGS = ["Resource", "Used.number", "Guaranteed.number", "Max.number", "Pending.number"];

export const heading = (path) => ["Queue", path];

export const needs = (path) => ({
  queue: inPartition(["queue", path]),
  samples: ours(["history", path]),
});

export const draw = (path, replies) =>
  loaded(replies.queue, (queue) => {
    const { allocatedResource, guaranteedResource, maxResource, pendingResource, properties } =
      queue;
    const names = resourcesOf(
      { vcore: 0 },
      allocatedResource,
      guaranteedResource,
      maxResource,
      pendingResource,
    );
    return [
      h(
        "div.line",
        h("a.button", { href: to("apps", { queue: path }) }, "Its apps"),
        h("a.button", { href: to("apps", { queue: path, waiting: "true" }) }, "Those that wait"),
      ),
      section(
        "Resources",
        table(
          HEADINGS,
          names.map((name) => [name, resourceName(name), ...figureCells(queue, name)]),
        ),
      ),
      section(
        "Usage over time",
        resourceChoice(names),
        usageChart(replies.samples, queue, chosenResource(names)),
      ),
      section("Policy", policy(queue)),
      properties && section("Properties", facts(Object.entries(properties))),
    ];
  });

const policy = (queue) =>
  facts([
    [
      "State",
      `${queue.status}, ${queue.isManaged ? "from the queue file" : "made by a placement rule"}`,
    ],
    ["Parent", queueLink(queue.parent)],
    [
      "Running apps",
      number(queue.runningApps ?? 0) +
        (queue.maxRunningApps ? ` of ${number(queue.maxRunningApps)}` : ""),
    ],
    ["Order", queue.sortingPolicy + (queue.prioritySorting ? ", higher priority first" : "")],
    ["Priority offset", queue.priorityOffset && String(queue.priorityOffset)],
    ["Priority fence", queue.isPriorityFence && "Yes"],
    [
      "Preemption",
      queue.preemptionEnabled
        ? `After ${queue.preemptionDelay}${queue.isPreemptionFence ? ", fenced" : ""}`
        : "Disabled",
    ],
    ["Being preempted", amounts(queue.preemptingResource)],
  ]);
