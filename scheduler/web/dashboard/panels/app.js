// One app with its gangs, its explanations and its pods. Its subject is NAMESPACE/ID.

import { inPartition } from "../core/api.js";
import { h } from "../core/dom.js";
import { amounts, count, number } from "../core/format.js";
import { changed, current } from "../core/route.js";
import { facts, loaded, queueLink, section, since, table, tag } from "../parts/blocks.js";
import { podsOfApp } from "../parts/pods.js";
import * as why from "./why.js";

// The pods of a larger app are a costly reply, so they are fetched only on request.
const MOST_PODS_UNASKED = 300;
const GANG_TONES = { waiting: "pending", running: "good" };

const asQuestion = (subject) => subject.replace("/", "/app/");
const sizeOf = (app) => (app?.boundPods ?? 0) + (app?.waitingPods ?? 0);
const listsPods = (app) => app && (sizeOf(app) <= MOST_PODS_UNASKED || current().pods);

export const heading = (subject) => why.heading(asQuestion(subject));

export function needs(subject, bodyOf) {
  const [namespace, ...id] = subject.split("/");
  const address = (pods) => inPartition(["application", id.join("/")], { namespace, pods });
  const app = bodyOf(address("false"));
  return {
    app: address("false"),
    ...(app?.waitingPods && why.needs(asQuestion(subject))),
    ...(listsPods(app) && { pods: address("true") }),
  };
}

export const draw = (subject, replies) =>
  loaded(replies.app, (app) => [
    facts([
      ["State", app.applicationState],
      ["Queue", queueLink(app.queueName)],
      ["User", app.user],
      ["Groups", app.groups?.join(", ")],
      ["Pods", `${number(app.boundPods ?? 0)} bound, ${number(app.waitingPods ?? 0)} waiting`],
      ["Used", amounts(app.usedResource)],
      ["Pending", amounts(app.pendingResource)],
      ["Submitted", app.submissionTime && since(app.submissionTime / 1e9, " ago")],
    ]),
    app.gangs &&
      section("Gangs", gangs(app.gangs), app.placeholderData && roles(app.placeholderData)),
    app.waitingPods && section("Why it waits", why.draw(subject, replies)),
    sizeOf(app) > 0 &&
      section(
        "Pods",
        listsPods(app)
          ? loaded(replies.pods, ({ requests = [], allocations = [] }) =>
              podsOfApp([...requests, ...allocations]),
            )
          : h("a.button", { href: changed({ pods: "all" }) }, `List ${count(sizeOf(app), "pod")}`),
      ),
  ]);

const gangs = (all) =>
  table(
    ["Gang", "State", "Needs.number", "Members.number", "Held.number"],
    all.map(({ name, state, minMembers, members, holds }, index) => [
      index,
      name,
      tag(state, GANG_TONES[state]),
      ...[minMembers, members, holds].map(number),
    ]),
  );

const roles = (all) =>
  table(
    ["Task group", "Needs.number", "Each.number"],
    all.map((role, index) => [
      index,
      role.taskGroupName,
      number(role.count ?? 0),
      amounts(role.minResource),
    ]),
  );
