// Draws a flame graph from a call graph, unfolding only the chains that are wide enough to see.
"use strict";

/**
 * @typedef {[node: number, weight: number]} Branch
 * @typedef {{name: string, page?: string, total: number, own: number, branches: Branch[]}} GraphNode
 * @typedef {{nodes: GraphNode[], roots: Branch[]}} Graph
 *
 * @typedef {object} Box One function, at the end of one chain of calls.
 * @property {GraphNode} node
 * @property {Box | undefined} caller
 * @property {number} share Its part of its caller's width.
 * @property {number} amount Its allocations, or the bytes of its deepest chain.
 * @property {Box[]} [callees] Made when first needed.
 */

{
  const ROW_PIXELS = 22;
  const LEAST_PIXELS = 3;
  const MOST_ROWS = 100;

  const canvas = document.getElementById("flames");
  const search = document.querySelector("input");
  const isStack = canvas?.dataset.kind === "stack";
  /** @type {Graph} */
  const graph = JSON.parse(document.getElementById("graph")?.textContent ?? '{"roots": []}');

  /** @param {Branch[]} branches */
  const sum = (branches) => branches.reduce((total, [, weight]) => total + weight, 0);

  const total = isStack ? (graph.roots[0]?.[1] ?? 0) : sum(graph.roots);
  /** @type {Box} */
  const root = {
    node: { name: "all entry points", total, own: 0, branches: graph.roots },
    caller: undefined,
    share: 1,
    amount: total,
  };
  let zoomed = root;
  /** @type {Map<Box, HTMLButtonElement>} */
  const buttons = new Map();

  /** From the root down to a box. @param {Box} box */
  const chainTo = (box) => {
    const chain = [];
    for (let above = /** @type {Box | undefined} */ (box); above; above = above.caller) {
      chain.push(above);
    }
    return chain.reverse();
  };

  /** A call back into the chain is dropped, and the others share its width. @param {Box} box */
  const calleesOf = (box) => {
    if (box.callees) return box.callees;
    const above = new Set(chainTo(box).map(({ node }) => node));
    const branches = box.node.branches.filter(([node]) => !above.has(graph.nodes[node]));
    const below = box.node.total > 0 ? 1 - box.node.own / box.node.total : 1;
    const weights = sum(branches);
    box.callees = branches.map(([node, weight]) => {
      const share = (below * weight) / weights;
      const amount = isStack ? weight : box.amount * share;
      return { node: graph.nodes[node], caller: box, share, amount };
    });
    return box.callees;
  };

  /** @param {number} number */
  const short = (number) => {
    if (number >= 1e9 || (number > 0 && number < 1e-3)) return number.toExponential(2);
    return number.toLocaleString("en", number < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
  };

  /** @param {Box} box */
  const figures = (box) => {
    if (isStack) return `${short(box.amount)} B deep, ${short(box.node.own)} B its own`;
    return `${short(box.amount)} allocations, ${short((100 * box.amount) / total)}%`;
  };

  /** @param {Box} box */
  const describe = (box) => {
    const name = document.createElement(box.node.page ? "a" : "span");
    name.textContent = box.node.name;
    if (box.node.page) name.setAttribute("href", box.node.page);
    document.getElementById("status")?.replaceChildren(`${figures(box)}: `, name);
  };

  /** A function has one colour wherever it appears. @param {string} name */
  const hue = (name) => {
    let hash = 0;
    for (const character of name) hash = (hash * 31 + character.charCodeAt(0)) % 997;
    return (isStack ? 165 : 8) + (hash % 42);
  };

  /** @param {Box | undefined} box */
  const focus = (box) => {
    if (box) buttons.get(box)?.focus();
  };

  /**
   * @param {KeyboardEvent} event
   * @param {Box} box
   */
  const move = (event, box) => {
    const row = buttons.get(box)?.style.top;
    const beside = [...buttons].filter(([, it]) => it.style.top === row).map(([other]) => other);
    const nth = beside.indexOf(box);
    /** @type {Record<string, Box | undefined>} */
    const targets = {
      ArrowUp: box.caller,
      ArrowDown: calleesOf(box)[0],
      ArrowLeft: beside[nth - 1],
      ArrowRight: beside[nth + 1],
    };
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "o" && box.node.page) {
      location.href = box.node.page;
    } else if (Object.hasOwn(targets, event.key)) {
      event.preventDefault();
      focus(targets[event.key]);
    }
  };

  /**
   * @param {Box} box
   * @param {{row: number, left: number, width: number}} place In rows, and in parts of the whole width.
   */
  const addButton = (box, { row, left, width }) => {
    const button = document.createElement("button");
    const amount = isStack ? `${short(box.amount)} B` : short(box.amount);
    button.textContent = `${box.node.name} · ${amount}`;
    button.title = `${box.node.name}\n${figures(box)}`;
    // The arrow keys move within the graph, so that Tab can leave it.
    button.tabIndex = box === zoomed ? 0 : -1;
    button.style.top = `${row * ROW_PIXELS}px`;
    button.style.left = `${100 * left}%`;
    button.style.width = `${100 * width}%`;
    button.style.setProperty("--hue", String(hue(box.node.name)));
    button.addEventListener("click", () => zoom(box));
    button.addEventListener("focus", () => describe(box));
    button.addEventListener("mouseenter", () => describe(box));
    button.addEventListener("mouseleave", () => describe(zoomed));
    button.addEventListener("keydown", (event) => move(event, box));
    buttons.set(box, button);
    return button;
  };

  const highlight = () => {
    const wanted = search?.value.toLowerCase();
    for (const [box, button] of buttons) {
      button.classList.toggle("match", !!wanted && box.node.name.toLowerCase().includes(wanted));
    }
  };

  const draw = () => {
    if (!canvas) return;
    buttons.clear();
    const callers = chainTo(zoomed).slice(0, -1);
    for (const [row, box] of callers.entries()) {
      addButton(box, { row, left: 0, width: 1 }).classList.add("above");
    }
    const leastWidth = LEAST_PIXELS / canvas.clientWidth;
    let row = callers.length;
    let level = [{ box: zoomed, left: 0, width: 1 }];
    for (; level.length > 0 && row < callers.length + MOST_ROWS; row++) {
      const next = [];
      for (const { box, left, width } of level) {
        addButton(box, { row, left, width }).classList.toggle("thin", width < 10 * leastWidth);
        let edge = left;
        for (const [nth, callee] of calleesOf(box).entries()) {
          let own = width * callee.share;
          // The heaviest callee is drawn however thin it is, or there would be no way to zoom in on it.
          if (nth === 0 && (box === zoomed || (isStack && left === 0))) own = Math.max(own, leastWidth);
          if (own < leastWidth) break;
          next.push({ box: callee, left: edge, width: own });
          edge += own;
        }
      }
      level = next;
    }
    canvas.style.height = `${row * ROW_PIXELS}px`;
    canvas.replaceChildren(...buttons.values());
    highlight();
    describe(zoomed);
  };

  /** @param {Box} box */
  const zoom = (box) => {
    zoomed = box;
    draw();
    focus(box);
  };

  search?.addEventListener("input", highlight);
  document.getElementById("reset")?.addEventListener("click", () => zoom(root));
  addEventListener("resize", draw);
  addEventListener("keydown", (event) => {
    if (event.target === search) return;
    if (event.key === "Escape") zoom(root);
    if (event.key === "/") {
      event.preventDefault();
      search?.focus();
    }
  });
  draw();
}
