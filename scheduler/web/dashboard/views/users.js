// Users and groups against their limits.

import { inPartition } from "../core/api.js";
import { h } from "../core/dom.js";
import { amounts, number, resourcesOf } from "../core/format.js";
import { to } from "../core/route.js";
import { card, empty, loaded, noMatch, none, queueLink, table } from "../parts/blocks.js";
import { PAGE_SIZE, choice, search, serverPager } from "../parts/controls.js";
import { gauge } from "../parts/meter.js";

export const title = "Users";

const kindOf = ({ of }) => (of === "groups" ? "groups" : "users");

export const needs = (state) => ({
  list: inPartition(["usage", kindOf(state)], { limit: PAGE_SIZE, q: state.q, after: state.after }),
});

export function draw(state, { list }) {
  const kind = kindOf(state);
  const tools = [
    choice("Show", "of", [
      ["", "Users"],
      ["groups", "Groups"],
    ]),
    search(`Search ${kind}`),
  ];
  return card(
    "Users and groups",
    tools,
    loaded(list, (holders) => {
      const headings = [
        "Name.name",
        "Running apps.number",
        "Pods.number",
        "Used.number",
        "Limits.wide",
      ];
      if (holders.length) return [table(headings, holders.map(cells)), serverPager(list)];
      if (state.q || state.after) return [noMatch("name"), serverPager(list)];
      return empty(
        `No ${kind}`,
        kind === "groups"
          ? "Pods are charged to a group only if the queue file gives it a limit."
          : "A user shows here while they have pods.",
      );
    }),
  );
}

const levels = (usage) => [usage, ...(usage.children ?? []).flatMap(levels)];

function cells({ userName, groupName, queues }) {
  const limited = levels(queues).filter((level) => level.maxResources || level.maxApplications);
  return [
    userName ?? groupName,
    userName ? h("a", { href: to("apps", { user: userName }) }, userName) : groupName,
    number(queues.runningApplications?.length ?? 0),
    number(queues.resourceUsage?.pods ?? 0),
    amounts(queues.resourceUsage) || none(),
    limited.length ? limited.map(limits) : h("span.faint", "None"),
  ];
}

function limits({ queuePath, resourceUsage, maxResources, runningApplications, maxApplications }) {
  return h(
    "div.limits",
    { key: queuePath },
    h("span", queueLink(queuePath)),
    resourcesOf(maxResources).map((name) => gauge(name, resourceUsage?.[name], maxResources[name])),
    maxApplications && gauge("Apps", runningApplications?.length, maxApplications),
  );
}
