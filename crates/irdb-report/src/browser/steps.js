// A finding's page: the current step, and the keys that move along the path.
"use strict";

{
  const bubbles = Array.from(document.querySelectorAll(".bubble"));
  const entries = Array.from(document.querySelectorAll(".outline li a"));
  let current = 0;

  /** @param {number} nth */
  const goTo = (nth) => {
    if (!bubbles[nth]) return;
    current = nth;
    for (const [other, bubble] of bubbles.entries()) {
      bubble.ariaCurrent = entries[other].ariaCurrent = other === nth ? "step" : null;
    }
    entries[nth].scrollIntoView({ block: "nearest" });
    bubbles[nth].scrollIntoView({ block: "center" });
    document.getElementById("position")?.replaceChildren(`Step ${nth + 1} of ${bubbles.length}`);
    // Back then leaves the page, and does not retrace each step.
    history.replaceState(null, "", `#${bubbles[nth].id}`);
  };

  /** @param {string} selector */
  const follow = (selector) => {
    const href = document.querySelector(selector)?.getAttribute("href");
    if (href) location.href = href;
  };

  /** @type {Record<string, () => void>} */
  const keys = {
    n: () => goTo(current + 1),
    p: () => goTo(current - 1),
    ArrowRight: () => goTo(current + 1),
    ArrowLeft: () => goTo(current - 1),
    "]": () => follow("[rel=next]"),
    "[": () => follow("[rel=prev]"),
  };
  addEventListener("keydown", (event) => {
    // Many keyboards type a bracket with AltGr or Option.
    const isBracket = event.key === "[" || event.key === "]";
    const isShortcut = event.metaKey || (!isBracket && (event.altKey || event.ctrlKey));
    if (isShortcut || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  });

  document.getElementById("next-step")?.addEventListener("click", keys.n);
  document.getElementById("previous-step")?.addEventListener("click", keys.p);
  for (const [nth, entry] of entries.entries()) {
    entry.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(nth);
    });
    bubbles[nth].querySelector(".ordinal")?.addEventListener("click", () => goTo(nth));
  }

  const followAddress = () => {
    const named = bubbles.findIndex((bubble) => `#${bubble.id}` === location.hash);
    goTo(Math.max(named, 0));
  };
  addEventListener("hashchange", followAddress);
  addEventListener("pageshow", followAddress);
  document.getElementById("path")?.focus({ preventScroll: true });
}
