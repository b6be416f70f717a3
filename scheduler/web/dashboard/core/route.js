// What the page shows is all in the URL's fragment, as in #/apps?q=etl&open=app:default/etl.

export function current() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "overview" };
}

/** A link to another view. */
export function to(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  const text = String(query).replaceAll("%2F", "/").replaceAll("%3A", ":");
  return `#/${view}${text && "?"}${text}`;
}

/** A link to this view with some parameters changed. An empty value removes one. */
export function changed(changes) {
  const { view, ...params } = current();
  return to(view, { ...params, ...changes });
}

/** A link that opens the panel of a queue, app, node or explanation beside this view. */
export function opening(kind, ...names) {
  return changed({ open: kind && `${kind}:${names.join("/")}`, pods: "", podPage: "" });
}

export function go(link, { replace = false } = {}) {
  if (link === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", link);
  dispatchEvent(new Event("hashchange"));
}

/** A new filter starts from the first page. */
export function filter(changes, options) {
  go(changed({ ...changes, after: "", page: "" }), options);
}
