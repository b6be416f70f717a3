// Waiting work, grouped by blocker.

import { ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, matches } from "../core/format.js";
import { blockers, nothingWaits } from "../parts/blockers.js";
import { card, loaded, noMatch } from "../parts/blocks.js";
import { paged, search } from "../parts/controls.js";
import { reasonText } from "../parts/reasons.js";

export const title = "Waiting";

export const needs = ({ q }) => ({ list: ours(["waiting"], { limit: q ? 1000 : 100 }) });

export function draw({ q }, { list }) {
  const { pods, causes, groups } = list?.body ?? {};
  const summary =
    pods > 0 &&
    h(
      "span.faint",
      `${count(pods, "pod")} behind ${count(causes, "blocker")}`,
      causes > groups.length && `, of which these are the ${groups.length} largest`,
    );
  return card(
    title,
    [summary, search("Search blockers")],
    loaded(list, () => {
      const [shown, pager] = paged(groups.filter((group) => matches(q, ...words(group))));
      if (shown.length) return [blockers(shown, { inFull: true }), pager];
      return groups.length ? noMatch("blocker") : nothingWaits();
    }),
  );
}

const words = ({ reason, message, queues, oldest }) => [
  reason,
  reasonText(reason),
  message,
  ...Object.keys(queues),
  ...oldest.flatMap((pod) => [`${pod.namespace}/${pod.name}`, pod.app ?? ""]),
];
