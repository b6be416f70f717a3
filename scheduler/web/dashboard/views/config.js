// The config in force, what is wrong with it, and the replica that holds it.

import { ours } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, matches } from "../core/format.js";
import { card, empty, facts, loaded, noMatch, since } from "../parts/blocks.js";
import { search } from "../parts/controls.js";

// Lines shown around a match.
const CONTEXT = 4;

export const title = "Config";
export const worksOnStandby = true;

export const needs = () => ({ config: ours(["config"]) });

export const draw = ({ q }, { config, status }) =>
  loaded(config, ({ error, warnings, settings, ...file }) => [
    error &&
      card(
        "Why the latest edit was refused",
        null,
        h("pre.problem.bad", error.replaceAll(" | ", "\n")),
      ),
    warnings.length > 0 &&
      card(
        count(warnings.length, "warning"),
        null,
        h(
          "ul.problem.pending",
          warnings.map((text) => h("li", text)),
        ),
      ),
    h(
      "div.pair",
      card(
        "Queue file in force",
        [h("span.faint", file.source), search("Search the file")],
        queueFile(file, q),
      ),
      h(
        "div.stack",
        card("This replica", null, h("div.padded", replica(status.body))),
        card(
          "Settings",
          null,
          Object.keys(settings).length
            ? h(
                "div.padded",
                facts(Object.entries(settings).map(([key, value]) => [key, h("code", value)])),
              )
            : empty("All at their defaults"),
        ),
      ),
    ),
  ]);

function queueFile({ exists, text }, q) {
  if (!exists)
    return empty("No config is in force", "No pod is placed until there is a valid one.");
  if (!text)
    return empty("The built-in default is in force", "Each namespace gets a queue of its own.");
  const lines = text.trimEnd().split("\n");
  const hits = lines.map((line) => matches(q, line));
  if (!hits.includes(true)) return noMatch("line");
  const isShown = (at) => hits.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).includes(true);
  return h(
    "pre.source",
    { tabindex: 0 },
    lines.map(
      (line, at) =>
        isShown(at) &&
        h("span", { "data-line": at + 1, class: q && hits[at] && "hit" }, `${line}\n`),
    ),
  );
}

const replica = (status) =>
  facts([
    ["Name", status.identity],
    ["Role", status.isDryRun ? "Dry run" : status.isLeader ? "Leader" : "Standby"],
    ["Leader", !status.isLeader && status.leader],
    ["Version", status.version],
    ["Namespace", status.namespace],
    ["Schedules for", status.schedulerNames.join(", ")],
    ["Started", since(status.startedAt, " ago")],
  ]);
