// Sorts and filters the table of each section.
"use strict";

{
  const collator = new Intl.Collator(undefined, { numeric: true });

  const MOST_OTHERS = 200;

  /** The functions without a page, by file. @type {Record<string, string[]>} */
  const otherNames = JSON.parse(document.getElementById("other-names")?.textContent ?? "{}");
  const others = Object.entries(otherNames).flatMap(([file, names]) =>
    names.map((name) => ({ name, file, text: `${name} ${file}`.toLowerCase() })),
  );

  /** @param {HTMLTableCellElement} heading */
  const nextOrder = (heading) => {
    const first = heading.classList.contains("num") ? "descending" : "ascending";
    const reverse = heading.ariaSort === "ascending" ? "descending" : "ascending";
    return heading.ariaSort ? reverse : first;
  };

  /**
   * @param {HTMLTableElement} table
   * @param {{column: number, order: string}} sort
   */
  const sortBy = (table, { column, order }) => {
    const heading = table.querySelectorAll("th")[column];
    for (const other of table.querySelectorAll("th")) {
      other.ariaSort = other === heading ? order : null;
    }

    const body = table.tBodies[0];
    const keyed = Array.from(body.rows, (row) => {
      const cell = row.cells[column];
      return { row, number: Number(cell.dataset.sort ?? 0), text: cell.textContent.trim() };
    });
    const sign = order === "ascending" ? 1 : -1;
    keyed.sort((a, b) => sign * (a.number - b.number || collator.compare(a.text, b.text)));
    body.replaceChildren(...keyed.map(({ row }) => row));
  };

  /**
   * Lists the functions without a page that hold every word, and returns how many there are.
   * @param {string[]} words
   */
  const listOthers = (words) => {
    const list = document.getElementById("others");
    if (!list) return 0;
    const found = others.filter(({ text }) => words.every((word) => text.includes(word)));
    list.hidden = found.length === 0 || !words.some(Boolean);
    const lines = found.slice(0, MOST_OTHERS).map(({ name, file }) => `${name} · ${file}`);
    if (found.length > MOST_OTHERS) lines.push(`and ${formatNumber(found.length - MOST_OTHERS)} more`);
    const items = lines.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
    list.querySelector("ul")?.replaceChildren(...items);
    return found.length;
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
    const withoutPage = listOthers(words);
    let count = `${formatNumber(shown + withoutPage)} of ${formatNumber(rows.length + others.length)}`;
    if (withoutPage > 0) count += `, ${formatNumber(shown)} with a page`;
    section.querySelector("output")?.replaceChildren(count);
  };

  for (const [nth, section] of document.querySelectorAll("section").entries()) {
    const table = section.querySelector("table");
    if (!table) continue;
    // The sorts are replayed in order, since each settles the ties of the next.
    /** @type {{column: number, order: string}[]} */
    let sorts = recall(`sorts ${nth}`) ?? [];
    for (const sort of sorts) sortBy(table, sort);
    for (const heading of table.querySelectorAll("th")) {
      heading.addEventListener("click", () => {
        const sort = { column: heading.cellIndex, order: nextOrder(heading) };
        sortBy(table, sort);
        sorts = [...sorts.filter(({ column }) => column !== sort.column), sort];
        remember(`sorts ${nth}`, sorts);
      });
    }
    // A link within the page makes a new entry of the history, which starts without a state.
    addEventListener("hashchange", () => remember(`sorts ${nth}`, sorts));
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
