// The REST API, found from this file's own address so that a proxy may add a path prefix.

const BASE = new URL("../../ws/v1/", import.meta.url);
const PATIENCE_MS = 15_000;

export const ours = (path, params) => address(["fairlead", ...path], params);
export const inPartition = (path, params) => address(["partition", "default", ...path], params);

function address(path, params = {}) {
  const url = new URL(path.map(encodeURIComponent).join("/"), BASE);
  url.search = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return url.href;
}

/** Resolves to `{body, total, next}`, or to `{error, status}`. The status is 0 without an answer. */
export async function get(url) {
  let response;
  try {
    response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const body = await response.json();
    if (!response.ok) return { status: response.status, error: body.message ?? refusal(response) };
    const link = response.headers.get("Link")?.match(/<(.*)>/)?.[1];
    const next = link && new URL(link, url).searchParams.get("after");
    return { body, next, total: Number(response.headers.get("X-Total-Count")) };
  } catch {
    if (response && !response.ok) return { status: response.status, error: refusal(response) };
    return { status: 0, error: "The scheduler does not answer." };
  }
}

const refusal = (response) => `The server answers with status ${response.status}.`;
