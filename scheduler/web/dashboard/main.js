// Ties the URL, the polling and the page together.
// A view or a panel names the replies that it `needs`, and `draw`s itself from them.

import { banners, standsBy } from "./banners.js";
import { ours } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { Poller } from "./core/poller.js";
import { current, go, opening, to } from "./core/route.js";
import { listenToKeys } from "./keyboard.js";
import * as app from "./panels/app.js";
import * as node from "./panels/node.js";
import * as queue from "./panels/queue.js";
import * as why from "./panels/why.js";
import { empty, loaded } from "./parts/blocks.js";
import * as apps from "./views/apps.js";
import * as config from "./views/config.js";
import * as nodes from "./views/nodes.js";
import * as overview from "./views/overview.js";
import * as preemptions from "./views/preemptions.js";
import * as queues from "./views/queues.js";
import * as users from "./views/users.js";
import * as waiting from "./views/waiting.js";

const VIEWS = new Map(
  Object.entries({ overview, queues, waiting, apps, users, nodes, preemptions, config }),
);
const PANELS = new Map(Object.entries({ app, node, queue, why }));
const STATUS = ours(["status"]);
const TYPING_MS = 200;

const find = (selector) => document.querySelector(selector);
const poller = new Poller(() => Object.values(scene().urls), STATUS, draw);
let before = current();
// A list stays up while its next page or search loads.
let lastList;
// Where the focus returns when the panel closes.
let opener;

function scene() {
  const state = current();
  const status = poller.reply(STATUS);
  const isLeading = Boolean(status?.body) && !standsBy(status.body);
  const view = VIEWS.get(state.view);
  const [, kind, subject] = state.open?.match(/^(\w+):(.+)$/s) ?? [];
  const panel = isLeading && PANELS.get(kind);
  const isServed = isLeading || (status?.body && view?.worksOnStandby);
  const urls = {
    status: STATUS,
    ...(isServed && view?.needs(state)),
    ...(panel && panel.needs(subject, (url) => poller.reply(url)?.body)),
  };
  return { state, view, panel, subject, isServed, urls };
}

function draw() {
  const { state, view, panel, subject, isServed, urls } = scene();
  const replies = Object.fromEntries(
    Object.entries(urls).map(([name, url]) => [name, poller.reply(url)]),
  );
  const isLoading = Object.values(replies).includes(undefined);
  lastList = replies.list ??= lastList;
  const failing = Object.values(replies).find((reply) => reply?.error && reply.body);
  document.title = [panel && panel.heading(subject)[1], view?.title, "Fairlead"]
    .filter(Boolean)
    .join(" · ");
  document.body.classList.toggle("cut-off", Boolean(replies.status?.error));
  render(find("#views"), tabs(state));
  render(find("#live"), liveSwitch(replies.status));
  render(find("#banners"), banners(replies.status, failing));
  find("#panel").hidden = !panel;
  render(find("#panel"), panel && framed(panel, subject, replies));
  find("main").ariaBusy = isLoading;
  render(
    find("main"),
    h(
      "div.stack",
      { key: state.view },
      h("h1", view?.title ?? "Not found"),
      isServed && view ? view.draw(state, replies) : unserved(view, replies.status),
    ),
  );
}

function unserved(view, status) {
  if (!view) return empty("There is no such view", "Choose one above.");
  return loaded(status, () =>
    empty(
      "Only the leader has this view",
      "It appears here if this replica takes over. The command “fairlead dashboard” opens the leader's.",
    ),
  );
}

const tabs = (state) =>
  [...VIEWS].map(([name, view]) =>
    h("a", { href: to(name), "aria-current": name === state.view ? "page" : null }, view.title),
  );

function liveSwitch(status) {
  const seconds = Math.round(poller.period / 1000);
  const text = poller.isPaused ? "Paused" : status?.error ? "Offline" : "Live";
  const title = poller.isPaused
    ? "Resume updates"
    : `Updated at least every ${seconds} s. Click to pause.`;
  const onclick = () => {
    poller.isPaused = !poller.isPaused;
    poller.wake();
    draw();
  };
  return h(
    "button",
    { type: "button", class: text.toLowerCase(), title, onclick },
    text,
    text === "Live" && seconds >= 10 && `, every ${seconds} s`,
  );
}

function framed(panel, subject, replies) {
  const [kind, name] = panel.heading(subject);
  return h(
    "div",
    { key: `${kind}/${name}` },
    h(
      "header",
      h("div", h("span.label", kind), h("h2", name)),
      h("a.button", { href: opening(""), "aria-label": "Close the details" }, "✕"),
    ),
    panel.draw(subject, replies),
  );
}

// Only the reader's own steps move the focus or the scroll position. An update never does.
function navigate() {
  const [state, focused] = [current(), document.activeElement];
  const isNewView = state.view !== before.view;
  const pagedCard = focused.closest(".pager")?.closest(".card");
  if (isNewView) lastList = undefined;
  if (!focused.closest("#panel") && state.open !== before.open && state.open) opener = focused;
  draw();
  if (isNewView) scrollTo(0, 0);
  else if (pagedCard?.getBoundingClientRect().top < 0) pagedCard.scrollIntoView();
  if (state.open !== before.open && state.open) {
    find("#panel").scrollTop = 0;
    find("#panel").focus({ preventScroll: true });
  } else if (state.open !== before.open || !focused.isConnected) {
    (opener?.isConnected && !isNewView ? opener : find("main")).focus({ preventScroll: true });
  }
  poller.wake(!isNewView && state.q !== before.q ? TYPING_MS : 0);
  before = state;
}

function ask(event) {
  event.preventDefault();
  const [first, ...rest] = find("#subject").value.trim().split("/");
  const [namespace, kind, ...name] =
    rest.length > 1
      ? [first, ...rest]
      : rest.length
        ? [first, "", ...rest]
        : ["default", "", first];
  go(opening("why", namespace, kind, ...name));
}

addEventListener("hashchange", navigate);
find("#ask").addEventListener("submit", ask);
listenToKeys(poller);
navigate();
