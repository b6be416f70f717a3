// Waiting pods, one row for each blocker.

import { h } from "../core/dom.js";
import { amounts, count, number } from "../core/format.js";
import { opening } from "../core/route.js";
import { empty, podLink, queueLink, since } from "./blocks.js";
import { reasonTag } from "./reasons.js";

export const nothingWaits = () =>
  empty("Nothing waits", "A pod that cannot start shows here, with its blocker.");

export function blockers(groups, { inFull = false } = {}) {
  return h(
    "ul.blockers",
    groups.map((group) => {
      const { namespace, name, created } = group.oldest[0];
      const why = { href: opening("why", namespace, "pod", name), "aria-label": `Explain ${name}` };
      return h(
        "li",
        { key: `${namespace}/${name}` },
        h("div.size", h("b", number(group.pods)), group.pods === 1 ? "pod" : "pods"),
        h(
          "div.cause",
          h(
            "div.line",
            reasonTag(group.reason),
            h("span", amounts(group.resource)),
            h("span", "oldest ", since(created)),
          ),
          h("p", { class: !inFull && "brief" }, group.message),
          inFull && members(group),
        ),
        h("a.button", why, "Explain"),
      );
    }),
  );
}

function members({ queues, oldest, pods }) {
  const inQueues = Object.entries(queues).map(([path, size]) =>
    h("span", { key: path, title: count(size, "pod") }, queueLink(path)),
  );
  const examples = oldest.map(({ namespace, name }) =>
    h("span", { key: `${namespace}/${name}`, title: namespace }, podLink(namespace, name)),
  );
  return h(
    "div.line",
    inQueues,
    inQueues.length > 0 && "·",
    examples,
    pods > oldest.length && h("span", `and ${number(pods - oldest.length)} more`),
  );
}
