// The panes of source and IR: the current line, its counterparts, and a value's definition and uses.
"use strict";

{
  /**
   * @param {string} selector
   * @param {ParentNode} within
   * @returns {HTMLElement[]}
   */
  const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

  /**
   * @param {EventTarget | null | undefined} target
   * @param {string} selector
   * @returns {HTMLElement | null}
   */
  const around = (target, selector) => (target instanceof Element ? target.closest(selector) : null);

  /** The lines of the other pane for each line. @type {Map<HTMLElement, HTMLElement[]>} */
  const counterparts = new Map();
  for (const irLine of all("[data-from]")) {
    const ids = irLine.dataset.from?.split(" ") ?? [];
    const sourceLines = ids.flatMap((id) => document.getElementById(id) ?? []);
    counterparts.set(irLine, sourceLines);
    for (const sourceLine of sourceLines) {
      const irLines = counterparts.get(sourceLine) ?? [];
      irLines.push(irLine);
      counterparts.set(sourceLine, irLines);
    }
  }

  /** @type {Map<string, HTMLElement[]>} */
  const marked = new Map();
  /** @type {HTMLElement | undefined} */
  let currentLine;
  /** @type {HTMLElement | undefined} */
  let chosenValue;

  /**
   * Gives a class to these elements alone.
   * @param {string} name
   * @param {HTMLElement[]} elements
   */
  const mark = (name, elements) => {
    for (const element of marked.get(name) ?? []) element.classList.remove(name);
    for (const element of elements) element.classList.add(name);
    marked.set(name, elements);
  };

  /** @param {HTMLElement} line */
  const reveal = (line) => {
    const pane = around(line, ".pane")?.getBoundingClientRect();
    const { top, bottom } = line.getBoundingClientRect();
    if (pane && (top < pane.top || bottom + 40 > pane.bottom)) {
      line.scrollIntoView({ block: "center" });
    }
  };

  /** @param {HTMLElement} value */
  const mentionsOf = (value) => all(`[data-v="${value.dataset.v}"]`);

  /** @param {HTMLElement} mention */
  const lineNumber = (mention) => around(mention, ".line")?.id.slice(1);

  /** @param {HTMLElement | undefined} value */
  const light = (value) => {
    const mentions = value ? mentionsOf(value) : [];
    mark("lit", mentions);
    if (!value) return;
    const definition = mentions.find((mention) => mention.tagName === "DFN");
    const uses = new Set(mentions.filter((mention) => mention !== definition).map(lineNumber));
    let text = `${value.textContent}: `;
    text += uses.size > 0 ? `used on ${[...uses].join(", ")}` : "no use is shown";
    if (definition) {
      const code = definition.parentElement?.textContent.trim();
      text += `; defined on ${lineNumber(definition)}: ${code}`;
    }
    document.getElementById("status")?.replaceChildren(text);
  };

  /**
   * @param {HTMLElement | null | undefined} line
   * @param {HTMLElement} [value]
   */
  const select = (line, value) => {
    if (!line) return;
    currentLine = line;
    chosenValue = value;
    const others = counterparts.get(line) ?? [];
    mark("current", [line]);
    mark("linked", others);
    mark("chosen", value ? [value] : []);
    light(value);
    if (others.length > 0) reveal(others[0]);
  };

  /**
   * @param {HTMLElement | null | undefined} line
   * @param {HTMLElement} [value]
   */
  const goTo = (line, value) => {
    if (!line) return;
    select(line, value);
    reveal(line);
    around(line, ".pane")?.focus({ preventScroll: true });
  };

  /** @param {HTMLElement | undefined} value */
  const goToValue = (value) => goTo(around(value, ".line"), value);

  /**
   * The nearest line after or before the current one that passes a test. A pane that was not yet
   * entered, or was scrolled away from that line, starts from the first line in view.
   * @param {HTMLElement} pane
   * @param {1 | -1} step
   * @param {(line: HTMLElement) => boolean} isWanted
   */
  const neighbour = (pane, step, isWanted = () => true) => {
    const lines = all(".line", pane);
    const view = pane.getBoundingClientRect();
    /** @param {HTMLElement} line */
    const isInView = (line) => {
      const { top, bottom } = line.getBoundingClientRect();
      return bottom > view.top && top < view.bottom;
    };
    let nth = currentLine && isInView(currentLine) ? lines.indexOf(currentLine) : -1;
    nth = nth < 0 ? lines.findIndex(isInView) : nth + step;
    while (lines[nth] && !isWanted(lines[nth])) nth += step;
    return lines[nth];
  };

  /** @param {HTMLElement} line */
  const hasRemarks = (line) => line.nextElementSibling?.className === "remarks";

  /**
   * The one after or before the chosen value, going round.
   * @param {HTMLElement[]} values
   * @param {1 | -1} step
   */
  const nextValue = (values, step) => {
    const nth = chosenValue ? values.indexOf(chosenValue) : Math.min(-step, 0);
    return values.at((nth + step) % values.length);
  };

  /** @type {Record<string, (pane: HTMLElement) => void>} */
  const keys = {
    ArrowDown: (pane) => goTo(neighbour(pane, 1)),
    ArrowUp: (pane) => goTo(neighbour(pane, -1)),
    n: (pane) => goTo(neighbour(pane, 1, hasRemarks)),
    p: (pane) => goTo(neighbour(pane, -1, hasRemarks)),
    ArrowRight: () => goToValue(currentLine && nextValue(all("[data-v]", currentLine), 1)),
    ArrowLeft: () => goToValue(currentLine && nextValue(all("[data-v]", currentLine), -1)),
    d: () => goToValue(chosenValue && mentionsOf(chosenValue).find((it) => it.tagName === "DFN")),
    u: () => goToValue(chosenValue && nextValue(mentionsOf(chosenValue), 1)),
    Enter: () => {
      if (!currentLine) return;
      const remarkLink = hasRemarks(currentLine) && currentLine.nextElementSibling?.querySelector("a");
      const other = counterparts.get(currentLine)?.[0];
      if (other) goTo(other);
      else if (remarkLink) remarkLink.click();
    },
  };

  addEventListener("keydown", (event) => {
    const isOnControl = around(event.target, "a, input, summary");
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (hasModifier || !Object.hasOwn(keys, event.key) || (isOnControl && event.key === "Enter")) {
      return;
    }
    event.preventDefault();
    const pane = around(event.target, ".pane") ?? around(currentLine, ".pane") ?? all(".pane").at(-1);
    if (pane) keys[event.key](pane);
  });

  addEventListener("click", (event) => {
    select(around(event.target, ".line"), around(event.target, "[data-v]") ?? undefined);
  });

  addEventListener("mouseover", (event) => {
    const line = around(event.target, ".line");
    const others = line && counterparts.get(line);
    mark("pointed", line && others ? [line, ...others] : []);
    light(around(event.target, "[data-v]") ?? chosenValue);
  });

  const reasons = document.querySelector("input");
  const showReasons = () => document.body.classList.toggle("without-reasons", !reasons?.checked);
  reasons?.addEventListener("input", showReasons);

  const followAddress = () => {
    const line = around(document.getElementById(location.hash.slice(1)), ".line");
    line?.scrollIntoView({ block: "center" });
    goTo(line);
  };
  addEventListener("hashchange", followAddress);
  addEventListener("pageshow", () => {
    showReasons();
    followAddress();
  });
}
