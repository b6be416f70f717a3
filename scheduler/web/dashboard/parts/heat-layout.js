// Where each node's cell lies in the heat map. Groups are blocks, which flow like words.

import { byText } from "../core/format.js";

// Beyond this many values of a label, the smallest groups are drawn as one.
const MOST_GROUPS = 60;
const HEADING = 24;
const GUTTER = 20;
const NARROWEST_BLOCK = 200;
// A block is as wide as it must be to have about this height.
const BLOCK_HEIGHT = 240;

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** Returns `[title, nodes]` pairs. */
export function grouped(nodes, isGrouped) {
  const groups = [...Map.groupBy(nodes, (node) => node.group)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const rest = groups.splice(MOST_GROUPS);
  const titled = groups
    .sort((a, b) => byText(a[0], b[0]))
    .map(([value, members]) => [value || (isGrouped ? "No value" : "All nodes"), members]);
  if (rest.length)
    titled.push([`${rest.length} other values`, rest.flatMap(([, members]) => members)]);
  return titled;
}

export function layOut(groups, width) {
  const total = sum(groups.map(([, nodes]) => nodes.length));
  const side = total <= 400 ? 30 : total <= 1500 ? 19 : 12;
  const [stepX, stepY, gap] = total <= 80 ? [148, 54, 4] : [side, side, side > 12 ? 2 : 1];
  const wish = ([, nodes]) =>
    Math.max(NARROWEST_BLOCK, (nodes.length * stepX * stepY) / BLOCK_HEIGHT) + GUTTER;
  const [cells, headings] = [[], []];
  let height = 0;
  for (const line of lines(groups, wish, width + GUTTER)) {
    const top = height && height + GUTTER / 2;
    const stretch = (width + GUTTER) / sum(line.map(wish));
    let left = 0;
    for (const [title, nodes] of line) {
      const room = Math.floor(wish([title, nodes]) * stretch) - GUTTER;
      const columns = Math.max(1, Math.floor((room + gap) / stepX));
      headings.push({ title, nodes, x: left, y: top, width: room });
      nodes.forEach((node, at) => {
        const [x, y] = [
          left + (at % columns) * stepX,
          top + HEADING + Math.floor(at / columns) * stepY,
        ];
        cells.push({ node, x, y, width: stepX - gap, height: stepY - gap });
        height = Math.max(height, y + stepY);
      });
      left += room + GUTTER;
    }
  }
  return { cells, headings, height };
}

function lines(groups, wish, width) {
  const found = [];
  for (const group of groups) {
    const line = found.at(-1);
    if (line && sum([...line, group].map(wish)) <= width) line.push(group);
    else found.push([group]);
  }
  return found;
}

/** The nearest cell above (-1) or below (1). */
export function neighbour(cells, from, direction) {
  const distance = (cell) => Math.abs(cell.y - from.y) + 3 * Math.abs(cell.x - from.x);
  const beyond = cells.filter((cell) => Math.sign(cell.y - from.y) === direction);
  return beyond.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best), beyond[0]);
}
