// Draws a flame graph from a call graph, unfolding only the chains that are wide enough to see.
"use strict";

/**
 * @typedef {[node: number, weight: number]} Branch
 * @typedef {{name: string, page?: string, hasIr?: boolean, total: number, own: number, branches: Branch[]}} GraphNode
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
  const ENTRY_POINT_PIXELS = 12;
  const MOST_ROWS = 100;

  const canvas = document.getElementById("flames");
  const search = document.querySelector("input");
  const isStack = canvas?.dataset.kind === "stack";
  /** @type {Graph} */
  const graph = JSON.parse(document.getElementById("graph")?.textContent ?? '{"nodes": [], "roots": []}');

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

  /** @param {Box} box */
  const figures = (box) => {
    if (isStack) return `${formatNumber(box.amount)} B deep, ${formatNumber(box.node.own)} B its own`;
    return `${formatNumber(box.amount)} allocations, ${formatNumber((100 * box.amount) / total)}%`;
  };

  /** @param {GraphNode} node */
  const whyNoPage = (node) => {
    if (node.hasIr && canvas?.hasAttribute("data-narrowed")) return "--function does not name it";
    if (node.hasIr) return "it found no room; --function writes it";
    return node.branches.length > 0 ? "it stands for several functions" : "the program has no IR for it";
  };

  /** @param {Box} box */
  const describe = (box) => {
    const name = document.createElement(box.node.page ? "a" : "span");
    name.textContent = box.node.name;
    if (box.node.page) name.setAttribute("href", box.node.page);
    const why = box.node.page || box === root ? "" : `; no page, as ${whyNoPage(box.node)}`;
    document.getElementById("status")?.replaceChildren(`${figures(box)}${why}: `, name);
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
    const amount = isStack ? `${formatNumber(box.amount)} B` : formatNumber(box.amount);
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

  /** The last but one function on a shortest way to each. @type {Map<GraphNode, GraphNode>} */
  const reachedFrom = new Map();
  /** @type {Map<GraphNode, GraphNode[]>} */
  const callers = new Map(graph.nodes.map((node) => [node, []]));
  const reached = [root.node];
  for (const caller of reached) {
    for (const [nth] of caller.branches) {
      const callee = graph.nodes[nth];
      callers.get(callee)?.push(caller);
      if (reachedFrom.has(callee)) continue;
      reachedFrom.set(callee, caller);
      reached.push(callee);
    }
  }

  /** @param {GraphNode} node */
  const boxOf = (node) => {
    const way = [];
    for (let at = node; at !== root.node; at = reachedFrom.get(at) ?? root.node) way.push(at);
    return way.reduceRight((box, next) => calleesOf(box).find((it) => it.node === next) ?? box, root);
  };

  /** Among all functions, drawn or not, the heaviest first. */
  const matches = () => {
    const wanted = search?.value.toLowerCase();
    const found = wanted ? graph.nodes.filter(({ name }) => name.toLowerCase().includes(wanted)) : [];
    return found.sort((one, other) => other.total - one.total);
  };

  /** Marks the matches, and the boxes that lead to one, which may be too thin to be drawn. */
  const highlight = () => {
    const found = matches();
    const matching = new Set(found);
    const leading = new Set(found);
    for (const node of leading) {
      for (const caller of callers.get(node) ?? []) leading.add(caller);
    }
    for (const [{ node }, button] of buttons) {
      button.classList.toggle("match", matching.has(node));
      button.classList.toggle("leads", leading.has(node) && !matching.has(node));
    }
    let count = `${formatNumber(found.length)} of ${formatNumber(graph.nodes.length)} functions`;
    if (found.length > 0) count += "; Enter zooms to the next";
    document.getElementById("matches")?.replaceChildren(search?.value ? count : "");
  };

  const draw = () => {
    if (!canvas) return;
    buttons.clear();
    const above = chainTo(zoomed).slice(0, -1);
    for (const [row, box] of above.entries()) {
      addButton(box, { row, left: 0, width: 1 }).classList.add("above");
    }
    const leastWidth = LEAST_PIXELS / canvas.clientWidth;
    let row = above.length;
    let level = [{ box: zoomed, left: 0, width: 1 }];
    for (; level.length > 0 && row < above.length + MOST_ROWS; row++) {
      const next = [];
      for (const { box, left, width } of level) {
        addButton(box, { row, left, width }).classList.toggle("thin", width < 10 * leastWidth);
        let edge = left;
        // Depths do not add up, so the deepest entry points take all the width if the rest would not fit.
        const isCut = isStack && box === root;
        const callees = calleesOf(box).slice(0, isCut ? canvas.clientWidth / ENTRY_POINT_PIXELS : undefined);
        const whole = isCut ? callees.reduce((total, { share }) => total + share, 0) : 1;
        for (const [nth, callee] of callees.entries()) {
          let own = (width * callee.share) / whole;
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
  const zoomTo = (box) => {
    zoomed = box;
    const way = chainTo(box).slice(1);
    remember("zoom", way.map(({ node }) => graph.nodes.indexOf(node)));
    draw();
  };

  /** @param {Box} box */
  const zoom = (box) => {
    zoomTo(box);
    focus(box);
  };

  for (const nth of recall("zoom") ?? []) {
    zoomed = calleesOf(zoomed).find(({ node }) => node === graph.nodes[nth]) ?? zoomed;
  }

  search?.addEventListener("input", highlight);
  search?.addEventListener("keydown", (event) => {
    const found = event.key === "Enter" ? matches() : [];
    if (found.length > 0) zoomTo(boxOf(found[(found.indexOf(zoomed.node) + 1) % found.length]));
  });
  // On going back, the browser has refilled the search by then.
  addEventListener("pageshow", highlight);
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
