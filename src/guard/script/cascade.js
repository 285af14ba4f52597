// Which rule decides a verb on an element. This mirrors `policy/cascade.rs`, and a property test holds them equal.

import { settings } from "./settings.js";

/**
 * @typedef {{allowed: boolean, rule: number, rank: number, modifiers: number[]}} Decision `rule` is -1 if none decides.
 * @typedef {object} Verdict What all elements with the same matches, and the same in their ancestors, share.
 * @property {Record<string, Decision>} on By verb.
 * @property {string} chain Those matches from the root down, less the levels that changed nothing.
 * @property {Map<string, Verdict>} children By their matches: the positions of members, each followed by a dot.
 */

export const { rules, members, verbs } = settings;
export const universals = members.map((member, index) => (member.universal ? `${index}.` : "")).join("");

/** The decision that each member makes. @type {Decision[]} */
const decisions = members.map(({ rule, rank }) => {
  const { allowed, approval, limits } = rules[rule];
  return { allowed, rule, rank, modifiers: allowed && (approval || limits) ? [rule] : [] };
});

/** @type {Verdict} */
export const aboveRoot = {
  on: Object.fromEntries(verbs.map((verb) => [verb, { allowed: !settings.strict, rule: -1, rank: 0, modifiers: [] }])),
  chain: "/",
  children: new Map(),
};

/** The verdict on a node as the page stands now. @param {Node | null} node @returns {Verdict} */
export function judge(node) {
  if (!node) return aboveRoot;
  const inherited = judge(parentOf(node));
  return isElement(node) ? descend(inherited, matching(node)) : inherited;
}

/**
 * As it is displayed: through slots, shadow roots and frames. What is not in the page counts as in its body.
 * @param {Node} node @returns {Node | null}
 */
export function parentOf(node) {
  if (!node.ownerDocument) return /** @type {Document} */ (node).defaultView?.frameElement ?? null;
  if (node.nodeType === Node.DOCUMENT_FRAGMENT_NODE) return /** @type {ShadowRoot} */ (node).host ?? document.body;
  return /** @type {Element} */ (node).assignedSlot ?? node.parentNode ?? document.body;
}

/** `instanceof` fails for the nodes of a frame. @param {Node} node @returns {node is HTMLElement} */
export function isElement(node) {
  return node.nodeType === Node.ELEMENT_NODE;
}

/** Leaves out the universal members. @param {Element} element */
export function matching(element) {
  return members.map((member, index) => (!member.universal && element.matches(member.selector) ? `${index}.` : "")).join("");
}

/** @param {string} matches */
export function positions(matches) {
  return matches.split(".").slice(0, -1).map(Number);
}

/** The verdict on a child with these matches, besides the universal ones. @param {Verdict} parent @param {string} matches */
export function descend(parent, matches) {
  let child = parent.children.get(matches);
  if (child) return child;
  const on = { ...parent.on };
  // The winner comes last.
  const ranked = positions(universals + matches).sort((a, b) => members[a].rank - members[b].rank || a - b);
  for (const index of ranked) {
    const [own, { verb: named }] = [decisions[index], rules[members[index].rule]];
    for (const verb of named === "all" ? verbs : [named]) {
      const inherited = parent.on[verb];
      on[verb] = own.rank >= inherited.rank ? own : members[index].universal ? inherited : stricter(inherited, own);
    }
  }
  const chain = `${parent.chain}/${universals}${matches}`;
  child = verbs.every((verb) => on[verb] === parent.on[verb]) ? parent : { on, chain, children: new Map() };
  parent.children.set(matches, child);
  return child;
}

/** Following a link or submitting a form is also a click. @param {Decision} own @param {Decision} click */
export function withClick(own, click) {
  if (own.allowed && click.allowed) return click.rank > own.rank ? stricter(click, own) : stricter(own, click);
  if (click.allowed && rules[click.rule]?.universal) return own;
  return click.rank > own.rank ? click : own;
}

/** A deny if either denies, and otherwise an allow under the modifiers of both. @param {Decision} one @param {Decision} other */
export function stricter(one, other) {
  if (!one.allowed) return one;
  if (!other.allowed) return other;
  const added = other.modifiers.filter((rule) => !one.modifiers.includes(rule));
  return added.length ? { ...one, modifiers: [...one.modifiers, ...added].sort((a, b) => a - b) } : one;
}

/** @param {Decision} decision */
export function needsApproval(decision) {
  return decision.modifiers.some((rule) => rules[rule].approval);
}
