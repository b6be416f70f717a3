// The reasons for waiting, in plain words, coloured by what it takes to end them.

import { h } from "../core/dom.js";

const REASONS = {
  Unschedulable: ["No node fits", "nodes"],
  QuotaSpokenFor: ["Quota spoken for", "pending"],
  QueueMax: ["Queue max", "pending"],
  UserLimit: ["User limit", "pending"],
  GroupLimit: ["Group limit", "pending"],
  MaxApplications: ["App limit", "pending"],
  NoQueue: ["No queue", "bad"],
  NoConfig: ["No config", "bad"],
  Unsupported: ["Unsupported", "bad"],
  InvalidAnnotation: ["Invalid annotation", "bad"],
  BindRefused: ["Bind refused", "bad"],
  BindDelayed: ["Bind delayed"],
  NoNamespace: ["No namespace"],
  WaitingForVolumes: ["Awaits volumes"],
  WaitingForGang: ["Awaits its gang"],
  WaitingForVictims: ["Awaits victims"],
};

export const reasonText = (reason) => REASONS[reason]?.[0] ?? reason;

export const reasonTag = (reason) =>
  h("span.tag", { class: REASONS[reason]?.[1], title: reason }, reasonText(reason));
