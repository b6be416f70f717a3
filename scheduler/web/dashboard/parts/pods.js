// The pods of an app or a node, from YuniKorn's asks and allocations.

import { h } from "../core/dom.js";
import { amounts, byText } from "../core/format.js";
import { appLink, nodeLink, podLink, table, tag } from "./blocks.js";
import { paged } from "./controls.js";

const nameOf = (pod) => pod.allocationTags["kubernetes.io/meta/podName"];
const namespaceOf = (pod) => pod.allocationTags["kubernetes.io/meta/namespace"];

export const podsOfApp = (pods) => podTable(pods, "Node", (pod) => nodeLink(pod.nodeId));

export const podsOfNode = (pods) =>
  podTable(
    pods,
    "App",
    (pod) => appLink(namespaceOf(pod), pod.applicationId) || h("span.faint", "other scheduler"),
  );

function podTable(pods, heading, describe) {
  const order = (a, b) => Boolean(a.nodeId) - Boolean(b.nodeId) || byText(nameOf(a), nameOf(b));
  const [shown, pager] = paged(pods.toSorted(order), "podPage", 20);
  const rows = shown.map((pod) => [
    pod.allocationKey,
    pod.placeholder
      ? `Held for ${pod.taskGroupName ?? "a member"}`
      : podLink(namespaceOf(pod), nameOf(pod)),
    [
      describe(pod),
      !pod.nodeId && tag("waiting", "pending"),
      " ",
      pod.preempted && tag("preempted", "bad"),
    ],
    amounts(pod.resource),
  ]);
  return [table(["Pod", heading, "Requests.number"], rows), pager];
}
