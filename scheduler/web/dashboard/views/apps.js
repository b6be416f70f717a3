// The active apps, a page at a time.

import { inPartition } from "../core/api.js";
import { h } from "../core/dom.js";
import { amounts } from "../core/format.js";
import {
  appLink,
  card,
  empty,
  loaded,
  noMatch,
  none,
  queueLink,
  since,
  table,
  tag,
  tally,
} from "../parts/blocks.js";
import { PAGE_SIZE, chip, choice, search, serverPager } from "../parts/controls.js";
import { reasonTag } from "../parts/reasons.js";

const HEADINGS = [
  "App.name",
  "Queue",
  "User.name",
  "State",
  "Bound.number",
  "Waiting.number",
  "Blocked by",
  "Used.number",
  "Age.number",
];

export const title = "Apps";

export const needs = ({ q, after, queue, user, waiting }) => ({
  list: inPartition(["applications", "active"], {
    limit: PAGE_SIZE,
    pods: "false",
    q,
    after,
    queue,
    user,
    waiting,
  }),
});

export function draw({ q, after, queue, user, waiting }, { list }) {
  const show = choice("Show", "waiting", [
    ["", "All"],
    ["true", "With waiting pods"],
  ]);
  return card(
    title,
    [chip("queue"), chip("user"), show, search("Search apps")],
    loaded(list, (apps) => {
      if (apps.length) return [table(HEADINGS, apps.map(cells)), serverPager(list)];
      if (q || after || queue || user || waiting) return [noMatch("app"), serverPager(list)];
      return empty("No apps", "An app shows here once one of its pods has been given a queue.");
    }),
  );
}

const cells = (app) => [
  `${app.namespace}/${app.applicationID}`,
  [
    h("span.faint", `${app.namespace}/`),
    appLink(app.namespace, app.applicationID),
    " ",
    app.gangs && tag("gang"),
  ],
  queueLink(app.queueName),
  app.user,
  app.applicationState,
  tally(app.boundPods),
  tally(app.waitingPods, "waits"),
  h(
    "div.line",
    Object.keys(app.waitingReasons ?? {})
      .sort()
      .map(reasonTag),
  ),
  amounts(app.usedResource) || none(),
  app.submissionTime && since(app.submissionTime / 1e9),
];
