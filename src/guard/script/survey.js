// Finds the matched elements in a part of the page. One query for each selector is far quicker than testing each element.

import { descend, isElement, judge, matching, members } from "./cascade.js";

/** @typedef {import("./cascade.js").Verdict} Verdict */
/** @typedef {Element | Document | ShadowRoot} Scope */

/**
 * @param {Scope} scope
 * @param {(member: (typeof members)[0]) => unknown} wanted
 * @param {WeakMap<Element, string>} [done] Elements to leave out, with the matches that they hand down.
 * @returns {[Map<Element, string>, (node: Node) => Verdict]} The elements with their matches, and a quick `judge` for `scope`.
 */
export function survey(scope, wanted, done) {
  /** @type {Map<Element, string>} */
  const found = new Map(isElement(scope) ? [[scope, matching(scope)]] : []);
  members.forEach((member, index) => {
    if (member.universal || !wanted(member)) return;
    const match = `${index}.`;
    const elements = scope.querySelectorAll(member.selector);
    for (let place = 0, { length } = elements; place < length; place++) {
      const element = elements[place];
      if (!done?.has(element)) found.set(element, (found.get(element) ?? "") + match);
    }
  });

  /** @type {Map<Node, Verdict>} */
  const known = new Map([[scope, judge(scope)]]);
  /** @param {Node} node @returns {Verdict} */
  function verdictOf(node) {
    let verdict = known.get(node);
    if (verdict) return verdict;
    const element = /** @type {Element} */ (node);
    const parent = element.parentNode;
    if (!parent || element.assignedSlot) return judge(node);
    verdict = verdictOf(parent);
    if (isElement(node)) verdict = descend(verdict, found.get(element) ?? done?.get(element) ?? "");
    known.set(node, verdict);
    return verdict;
  }
  return [found, verdictOf];
}

/** @param {Scope} scope @param {string} selector */
export function within(scope, selector) {
  return [...(isElement(scope) && scope.matches(selector) ? [scope] : []), ...scope.querySelectorAll(selector)];
}
