"use strict";

const { title, report, sampled } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/** What the views share. */
const state = { event: 0, search: "" };

/** Makes an element. Children that are strings become text, never markup. */
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child != null) element.append(child);
  return element;
}

function threeDigits(value, units = [""]) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return (value >= 99.95 || value === 0 ? value.toFixed(0) : value.toPrecision(3)) + units[unit];
}

function showCount(count) {
  const isShort = Number.isInteger(count) && count < 10000;
  return isShort ? String(count) : threeDigits(count, ["", "k", "M", "G", "T", "P", "E"]);
}

const showPercent = (share) => (share == null ? "-" : `${(share * 100).toFixed(1)}%`);

/** A cell is a count, a count and its mark, or null where there is none. */
const amountOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);

function show(cell, unit = "count") {
  if (cell == null) return "-";
  if (Array.isArray(cell)) return cell[1] + show(cell[0], unit);
  if (unit.other) return `${showCount(cell * unit.other.scale)} ${unit.other.name}`;
  if (unit === "count" || cell === 0) return showCount(cell);
  return cell < 1000 ? `${Math.round(cell)}ns` : threeDigits(cell, ["ns", "µs", "ms", "s"]);
}

const isFound = (name) => name.toLowerCase().includes(state.search);

/** A row of the report's call tree or of a thread. */
function regionRow([id, depth, mark, calls, cells]) {
  const region = report.regions[id];
  return { region, depth, calls, cells, label: region.short + mark, name: region.name, children: [] };
}

/** Links rows that come each before its children, and gives those at the top. */
function nest(rows) {
  const [roots, around] = [[], []];
  for (const row of rows) {
    row.parent = around[row.depth - 1];
    (row.parent?.children ?? roots).push(row);
    around[row.depth] = row;
  }
  return roots;
}

/** Each row before its children, with no recursion, since a tree may be very deep. */
function walk(roots, childrenOf = (row) => row.children) {
  const [rows, stack] = [[], roots.toReversed()];
  while (stack.length) {
    rows.push(stack.pop());
    for (const child of childrenOf(rows.at(-1)).toReversed()) stack.push(child);
  }
  return rows;
}

/** A handler of keys, from each key's name to its action. */
const onKeys = (actions) => (event) => {
  if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[event.key]();
};
