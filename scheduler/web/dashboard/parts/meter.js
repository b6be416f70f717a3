// A bar of what is used and pending, out of a limit.

import { h } from "../core/dom.js";
import { outOf, resourceName } from "../core/format.js";

/** Its numbers always stand beside it, so a screen reader skips it. */
export function meter({ used = 0, pending = 0, guaranteed, limit }) {
  const whole = limit || used + pending || 1;
  const percent = (value) => `${Math.min(100, (100 * value) / whole)}%`;
  return h(
    "span.meter",
    { "aria-hidden": true },
    h("span.used", { style: { width: percent(used) } }),
    h("span.pending", { style: { width: percent(Math.min(pending, Math.max(0, whole - used))) } }),
    guaranteed > 0 && h("span.guaranteed", { style: { left: percent(guaranteed) } }),
  );
}

/** With its name and numbers. */
export function gauge(resource, used = 0, limit) {
  const state = used > limit ? "over" : limit && used === limit ? "full" : "";
  return h(
    "div.gauge",
    { key: resource },
    h("span", resourceName(resource), " ", state && h("span.tag.pending", state)),
    h("span.number", outOf(resource, used, limit)),
    meter({ used, limit }),
  );
}

export const swatch = (kind, text) => h("span.key", h("span.swatch", { class: kind }), text);
