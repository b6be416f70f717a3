// Where each node's cell lies in the heat map. Groups are blocks, which flow like words.

import { byText } from "../core/format.js";

// Beyond this many values of a label, the smallest groups are drawn as one.
const MOST_GROUPS = 60;
const HEADING = 24;
const GUTTER = 20;
const NARROWEST_BLOCK = 200;

/** Returns `[title, nodes]` pairs. */
export function grouped(nodes, isGrouped) {
  const groups = [...Map.groupBy(nodes, (node) => node.group)].sort((a, b) => b[1].length - a[1].length);
  const rest = groups.splice(MOST_GROUPS);
  const titled = groups.sort((a, b) => byText(a[0], b[0])).map(([value, members]) =>
    [value || (isGrouped ? "No value" : "All nodes"), members]);
  if (rest.length) titled.push([`${rest.length} other values`, rest.flatMap(([, members]) => members)]);
  return titled;
}

export function layOut(groups, width) {
  const total = groups.reduce((sum, [, nodes]) => sum + nodes.length, 0);
  const side = total <= 400 ? 30 : total <= 1500 ? 19 : 12;
  const [stepX, stepY, gap] = total <= 80 ? [148, 54, 4] : [side, side, side > 12 ? 2 : 1];
  const fitting = Math.floor((width + GUTTER) / (Math.max(NARROWEST_BLOCK, 2 * stepX) + GUTTER));
  const across = Math.max(1, Math.min(groups.length, fitting));
  const blockWidth = (width + GUTTER) / across - GUTTER;
  const columns = Math.max(1, Math.floor((blockWidth + gap) / stepX));
  const [cells, headings] = [[], []];
  let [top, height] = [0, 0];
  groups.forEach(([title, nodes], index) => {
    if (index && index % across === 0) top = height + GUTTER / 2;
    const left = Math.round((index % across) * (blockWidth + GUTTER));
    headings.push({ title, nodes, x: left, y: top, width: blockWidth });
    nodes.forEach((node, at) => {
      const [x, y] = [left + (at % columns) * stepX, top + HEADING + Math.floor(at / columns) * stepY];
      cells.push({ node, x, y, width: stepX - gap, height: stepY - gap });
      height = Math.max(height, y + stepY);
    });
  });
  return { cells, headings, height };
}

/** The nearest cell above (-1) or below (1). */
export function neighbour(cells, from, direction) {
  const distance = (cell) => Math.abs(cell.y - from.y) + 3 * Math.abs(cell.x - from.x);
  const beyond = cells.filter((cell) => Math.sign(cell.y - from.y) === direction);
  return beyond.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best), beyond[0]);
}
