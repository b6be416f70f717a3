// Amounts, times and reasons as people write them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const NAMES = new Map([
  ["vcore", "CPU"],
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["pods", "Pods"],
]);
const decimal = new Intl.NumberFormat("en", {
  maximumFractionDigits: 0,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});

const isCpu = (resource) => NAMES.get(resource) === "CPU";
const isBytes = (resource) => /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);

export const number = (value) => decimal.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const resourceName = (resource) => NAMES.get(resource) ?? resource;
export const byText = new Intl.Collator("en", { numeric: true }).compare;
export const matches = (q, ...texts) =>
  !q || texts.some((text) => text.toLowerCase().includes(q.toLowerCase()));

/** How many of the API's units make the unit in which this amount is shown. */
export function unitOf(resource, value) {
  if (isBytes(resource)) return 1024 ** Math.floor(Math.log2(Math.max(1, Math.abs(value))) / 10);
  return isCpu(resource) ? 1000 : 1;
}

export function amount(resource, value) {
  const unit = unitOf(resource, value);
  if (!value) return "0";
  if (isBytes(resource)) return `${number(value / unit)} ${BYTE_UNITS[Math.log2(unit) / 10]}`;
  return isCpu(resource) ? count(value / unit, "core") : number(value);
}

/** As in "3 of 8 cores", or "512 MiB of 2 GiB". */
export function outOf(resource, part, whole) {
  const [left, right] = [amount(resource, part), amount(resource, whole)];
  const isSameUnit = whole && unitOf(resource, part) === unitOf(resource, whole);
  return `${isSameUnit ? left.split(" ")[0] : left} of ${right}`;
}

/** The resources that any of these name: CPU, memory, the others, and pods last. */
export function resourcesOf(...sets) {
  const rank = (name) => (isCpu(name) ? 0 : name === "memory" ? 1 : name === "pods" ? 3 : 2);
  const names = new Set(sets.flatMap((each) => Object.keys(each ?? {})));
  return [...names].sort((a, b) => rank(a) - rank(b) || byText(a, b));
}

/** As in "4 cores, 8 GiB". The number of pods is shown elsewhere. */
export function amounts(set = {}) {
  const suffix = (name) => (NAMES.has(name) ? "" : ` ${name}`);
  const names = resourcesOf(set).filter((name) => name !== "pods" && set[name]);
  return names.map((name) => amount(name, set[name]) + suffix(name)).join(", ");
}

export function age(seconds) {
  const past = Math.max(0, Date.now() / 1000 - seconds);
  const units = [
    [2 * 86400, 86400, "d"],
    [2 * 3600, 3600, "h"],
    [60, 60, "min"],
    [0, 1, "s"],
  ];
  const [, size, unit] = units.find(([from]) => past >= from);
  return `${Math.floor(past / size)} ${unit}`;
}

export const clock = (seconds) =>
  new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
