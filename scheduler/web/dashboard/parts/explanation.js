// The answer to "why?": the blockers, who holds what is lacking, and what would start the pod.

import { h } from "../core/dom.js";
import { count, number, resourceName } from "../core/format.js";
import { to } from "../core/route.js";
import { appLink, facts, nodeLink, podLink, queueLink, section, since } from "./blocks.js";
import { meter } from "./meter.js";
import { reasonTag } from "./reasons.js";

export function explanation(told, { ofMany }) {
  const { namespace, pod, alike, summary, obstacles = [], fixes, advice } = told;
  return h(
    "article.explanation",
    { key: pod },
    ofMany &&
      h("p.subject", podLink(namespace, pod), alike && ` and ${count(alike, "pod")} like it`),
    obstacles[0]?.message !== summary && h("p.verdict", summary),
    obstacles.map(({ reason, message }) => h("div.verdict", reasonTag(reason), h("p", message))),
    told.start && section("When it starts", h("p.start", start(told.start))),
    fixes && section("What would start it", h("ul.fixes", fixes.map(fix))),
    advice && section("What to do", h("p", advice)),
    obstacles.map(holders),
    section("The pod", belonging(told)),
  );
}

function start({ kind, at, text }) {
  const when = { reserved: "By", "not-before": "Not before", unknown: "Unknown" }[kind];
  return `${when}${at ? ` ${new Date(at * 1000).toLocaleString()}` : ""}. ${text}`;
}

function fix({ changes, isUpperBound }, index) {
  return h(
    "li",
    index > 0 && h("span.faint", "or "),
    changes.map((change, at) => [
      at > 0 && h("span.faint", " and "),
      h("span.change", change.text),
    ]),
    isUpperBound && h("p.faint", "This covers all that wait ahead of it, so less may do."),
  );
}

function holders({ reason, resource, topApps, topUsers = [] }) {
  const isApps = resource === "maxapplications";
  const where = reason === "Unschedulable" ? "on the nodes" : "under the limit";
  const title = `Who holds ${isApps ? "the places" : resourceName(resource)} ${where}`;
  const app = (name) => {
    const [namespace, ...id] = name.split("/");
    return appLink(namespace, id.join("/")) || name;
  };
  return (
    topApps &&
    section(
      title,
      h("div.holders", shares("Apps", topApps, app), shares("Users", topUsers, String)),
    )
  );
}

function shares(title, list, label) {
  return h(
    "div",
    h("h4", title),
    list.map(({ name, amount, text }) =>
      h(
        "div.gauge",
        { key: name },
        h("span", label(name)),
        h("span.number", text),
        meter({ used: amount, limit: list[0].amount }),
      ),
    ),
  );
}

function belonging({
  namespace,
  queue,
  rule,
  app,
  user,
  gang,
  node,
  place,
  waitingSince,
  boundAt,
}) {
  return facts([
    [
      "Place in line",
      place && `${number(place.position)} of ${number(place.waiting)} in its queue`,
    ],
    ["Waiting for", waitingSince && since(waitingSince)],
    ["Node", nodeLink(node)],
    ["Bound", boundAt && since(boundAt, " ago")],
    ["Queue", queueLink(queue)],
    ["Chosen by", rule],
    ["App", appLink(namespace, app)],
    ["Gang", gang],
    ["User", user && h("a", { href: to("users", { q: user }) }, user)],
  ]);
}
