// The latest evictions.

import { ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { amounts, matches } from "../core/format.js";
import {
  card,
  empty,
  loaded,
  noMatch,
  nodeLink,
  queueLink,
  since,
  table,
  tag,
} from "../parts/blocks.js";
import { paged, search } from "../parts/controls.js";

const HEADINGS = ["When", "Pod.name", "Queue", "Node", "Freed.number", "Cause", "Why.wide"];

export const title = "Preemptions";

export const needs = () => ({ list: ours(["preemptions"]) });

export const draw = ({ q }, { list }) =>
  card(
    "Recent preemptions",
    search("Search preemptions"),
    loaded(list, (all) => {
      const [shown, pager] = paged(
        all.filter(({ namespace, pod, app, queue, node, cause, note }) =>
          matches(q, `${namespace}/${pod}`, app, queue, node, cause, note),
        ),
      );
      if (shown.length) return [table(HEADINGS, shown.map(cells)), pager];
      return all.length
        ? noMatch("preemption")
        : empty("No preemptions", "This replica has evicted no pod since it started.");
    }),
  );

const cells = ({ at, namespace, pod, queue, node, resource, cause, note }) => [
  `${at}/${namespace}/${pod}`,
  since(at, " ago"),
  [h("span.faint", `${namespace}/`), pod],
  queueLink(queue),
  nodeLink(node),
  amounts(resource),
  tag(cause.replaceAll("_", " ")),
  note,
];
