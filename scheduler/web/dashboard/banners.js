// What the reader must know before trusting the page.

import { h } from "./core/dom.js";
import { clock } from "./core/format.js";
import { to } from "./core/route.js";

const banner = (tone, title, ...text) =>
  h("p.banner", { key: title, class: tone }, h("strong", title), " ", ...text);

export const standsBy = (status) => !status.isLeader && !status.isDryRun;

/** `failing` is a reply of the open view that is on show though its update failed. */
export function banners(reply, failing) {
  const status = reply?.body;
  const asOf = ({ at, body }) => body && ` What you see is from ${clock(at / 1000)}.`;
  if (reply?.error) {
    const isDenied = [401, 403].includes(reply.status);
    return banner(
      "bad",
      isDenied ? "Access denied." : "Connection lost.",
      reply.error,
      asOf(reply),
      " This page keeps trying.",
    );
  }
  return (
    status && [
      failing && banner("pending", "An update failed.", failing.error, asOf(failing)),
      standsBy(status) &&
        banner(
          "info",
          "This replica stands by.",
          status.leader
            ? [h("code", status.leader), " leads."]
            : "No replica leads, so no pod is placed.",
        ),
      status.stale.length > 0 &&
        banner(
          "pending",
          "The view of the cluster is stale.",
          `Nothing is placed until it is current. ${status.stale.join("; ")}`,
        ),
      status.isConfigRefused &&
        banner(
          "bad",
          "The latest config was refused.",
          "The edit has no effect. ",
          h("a", { href: to("config") }, "See why"),
        ),
      status.isDryRun &&
        banner("info", "Dry run.", "This is what Fairlead would do. It binds and evicts nothing."),
    ]
  );
}
