// The shortcuts that index.html lists.

import { current, go, opening } from "./core/route.js";

const find = (selector) => document.querySelector(selector);

export function listenToKeys(poller) {
  const actions = new Map(
    Object.entries({
      "/": () => find("main [type=search]")?.focus(),
      "?": () => find("#keys").showModal(),
      w: () => find("#subject").focus(),
      p: () => find("#live button").click(),
      r: () => poller.refresh(),
      j: () => stepRows(1),
      k: () => stepRows(-1),
    }),
  );
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || find("#keys").open) return;
    const isTyping = event.target.matches("input, select");
    if (event.key === "Escape") {
      if (isTyping) find("main").focus({ preventScroll: true });
      else if (current().open) go(opening(""));
      return;
    }
    const tab = /^[1-9]$/.test(event.key) && find(`#views a:nth-child(${event.key})`);
    const action = tab ? () => tab.click() : actions.get(event.key);
    if (isTyping || !action) return;
    event.preventDefault();
    action();
  });
  find("#skip").onclick = () => find("main").focus();
  find("#show-keys").onclick = actions.get("?");
}

function stepRows(step) {
  const area = document.activeElement.closest("#panel") ?? find("main");
  const rows = [...area.querySelectorAll("tbody tr:has(a), .blockers li")];
  const row = rows[rows.findIndex((each) => each.contains(document.activeElement)) + step];
  (row?.querySelector("a.button") ?? row?.querySelector("a"))?.focus();
}
