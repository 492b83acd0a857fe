// What the scripts of all pages share.
"use strict";
/* exported formatNumber, remember, recall */

/**
 * As `number` in numbers.rs: three significant digits, or the whole part in groups.
 * @param {number} value
 */
function formatNumber(value) {
  const rounded = Number(value.toPrecision(3));
  if (rounded === 0 || (rounded >= 1e-3 && rounded < 1e3)) return String(rounded);
  if (rounded >= 1e3 && rounded < 1e9) return Math.round(value).toLocaleString("en");
  return rounded.toExponential().replace("+", "");
}

/**
 * Keeps a value with this entry of the browser's history, for Back and for a reload.
 * @param {string} name
 * @param {unknown} value
 */
function remember(name, value) {
  history.replaceState({ ...history.state, [name]: value }, "");
}

/**
 * @param {string} name
 * @returns {any}
 */
function recall(name) {
  return history.state?.[name];
}

// On a narrow screen a row is a card, in which each figure needs its column's name.
for (const table of document.querySelectorAll("table")) {
  const names = Array.from(table.querySelectorAll("th"), (heading) => heading.textContent);
  for (const cell of table.querySelectorAll("td")) {
    if (cell.className === "num") cell.dataset.label = names[cell.cellIndex];
  }
}
