// Sorts and filters the table of each section.
"use strict";

{
  const collator = new Intl.Collator(undefined, { numeric: true });

  /**
   * @param {HTMLTableElement} table
   * @param {HTMLTableCellElement} heading
   */
  const sortBy = (table, heading) => {
    const first = heading.classList.contains("num") ? "descending" : "ascending";
    const reverse = heading.ariaSort === "ascending" ? "descending" : "ascending";
    const order = heading.ariaSort ? reverse : first;
    for (const other of table.querySelectorAll("th")) {
      other.ariaSort = other === heading ? order : null;
    }

    const body = table.tBodies[0];
    const keyed = Array.from(body.rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, number: Number(cell.dataset.sort ?? 0), text: cell.textContent.trim() };
    });
    const sign = order === "ascending" ? 1 : -1;
    keyed.sort((a, b) => sign * (a.number - b.number || collator.compare(a.text, b.text)));
    body.replaceChildren(...keyed.map(({ row }) => row));
  };

  /**
   * Shows the rows that are of a ticked kind and hold every word of the search.
   * @param {HTMLElement} section
   * @param {HTMLTableElement} table
   */
  const filter = (section, table) => {
    const inputs = Array.from(section.querySelectorAll("input"));
    const words = inputs[0].value.toLowerCase().split(/\s+/);
    const unwanted = inputs.slice(1).flatMap((box) => (box.checked ? [] : [box.value]));
    const rows = table.tBodies[0].rows;
    let shown = 0;
    for (const row of rows) {
      const text = Array.from(row.cells, (cell) => cell.textContent.toLowerCase()).join(" ");
      const matches = words.every((word) => text.includes(word));
      row.hidden = !matches || unwanted.includes(row.dataset.kind ?? "");
      shown += row.hidden ? 0 : 1;
    }
    section.querySelector("output")?.replaceChildren(`${shown} of ${rows.length}`);
  };

  for (const section of document.querySelectorAll("section")) {
    const table = section.querySelector("table");
    if (!table) continue;
    for (const heading of table.querySelectorAll("th")) {
      heading.addEventListener("click", () => sortBy(table, heading));
    }
    section.addEventListener("input", () => filter(section, table));
    // On going back, the browser has refilled the fields by then.
    addEventListener("pageshow", () => filter(section, table));
  }

  // `/` goes to the filter of the first table that is in view.
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    for (const section of document.querySelectorAll("section")) {
      const search = section.querySelector("input");
      if (search && section.getBoundingClientRect().bottom > 0) {
        event.preventDefault();
        search.focus();
        return;
      }
    }
  });
}
