// Marks the words of a search in the step that it led to.

import { fetchFragment } from "./parts.js";

const MAX_MARKS = 200;
const literal = (word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\s+/g, "\\s+");

/** A word can run through several of the elements that colour code. */
function markIn(block, pattern) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let start = 0;
  while (walker.nextNode()) {
    nodes.push([walker.currentNode, start]);
    start += walker.currentNode.length;
  }
  for (const match of [...block.textContent.matchAll(pattern)].slice(0, MAX_MARKS).reverse()) {
    for (const [node, from] of nodes) {
      const [left, right] = [Math.max(match.index - from, 0), Math.min(match.index + match[0].length - from, node.length)];
      if (left >= right) continue;
      const range = new Range();
      range.setStart(node, left);
      range.setEnd(node, right);
      range.surroundContents(document.createElement("mark"));
    }
  }
}

/** Returns a function that marks the step, again after each update, and gives its first mark. */
export function marker(words, stepAddress, onExcerpt) {
  const pattern = new RegExp(words.map(literal).join("|"), "giu");
  let excerpt;
  const markAll = (step) => {
    for (const block of step.querySelectorAll(".body :is(pre, .prose, .typed, .todos), .body > p:not(.facts), .excerpt pre")) {
      if (!block.querySelector("mark")) markIn(block, pattern);
    }
    return step.querySelector("mark");
  };
  return (step) => {
    if (!("loaded" in step.querySelector(".body").dataset)) return null;
    if (markAll(step)) return step.querySelector("mark");
    // The word lies beyond what is shown.
    if (excerpt === undefined) {
      excerpt = null;
      fetchFragment(`/parts${stepAddress}?${new URLSearchParams(words.map((word) => ["mark", word]))}`).then((found) => {
        excerpt = found.firstElementChild;
        onExcerpt();
      }, console.warn);
    }
    if (excerpt) step.querySelector(".body").prepend(excerpt);
    return markAll(step);
  };
}
