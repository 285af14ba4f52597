// Which rule decides a verb on an element. This mirrors `policy/cascade.rs`, and a property test holds them equal.

import { settings } from "./settings.js";

/**
 * @typedef {{allowed: boolean, rule: number, rank: number, modifiers: number[]}} Decision `rule` is -1 if none decides.
 * @typedef {object} Verdict What all elements with the same decisions share.
 * @property {Record<string, Decision>} on By verb.
 * @property {string} chain The members that match each ancestor of one such element, from which the proxy gets the same.
 * @property {Map<string, Verdict>} children By the members that match the child.
 */

export const { rules, members, verbs } = settings;
export const universals = members.flatMap((member, index) => (member.universal ? [index] : []));

/** By their hosts, closed ones included. @type {WeakMap<Node, ShadowRoot>} */
export const shadowRoots = new WeakMap();

/** @type {Map<string, Verdict>} */
const verdicts = new Map();

/** @type {Verdict} */
export const aboveRoot = {
  on: byVerb(() => ({ allowed: !settings.strict, rule: -1, rank: 0, modifiers: [] })),
  chain: "",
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

/** @param {Element} element */
export function matching(element) {
  return members.flatMap((member, index) => (!member.universal && element.matches(member.selector) ? [index] : []));
}

/** The verdict on a child that these members match, besides the universal ones. @param {Verdict} parent @param {number[]} matched */
export function descend(parent, matched) {
  const key = matched.join();
  let child = parent.children.get(key);
  if (!child) {
    const all = [...universals, ...matched];
    const on = byVerb((verb) => inherit(parent.on[verb], verb, all));
    const identity = JSON.stringify(on);
    child = verdicts.get(identity) ?? { on, chain: `${parent.chain}/${all.join(".")}`, children: new Map() };
    verdicts.set(identity, child);
    parent.children.set(key, child);
  }
  return child;
}

/** @param {Decision} inherited @param {string} verb @param {number[]} matched @returns {Decision} */
function inherit(inherited, verb, matched) {
  const winner = matched
    .map((index) => members[index])
    .filter((member) => [verb, "all"].includes(rules[member.rule].verb))
    .sort((a, b) => b.rank - a.rank || b.rule - a.rule)[0];
  if (!winner) return inherited;
  const { allowed, conditional } = rules[winner.rule];
  const own = { allowed, rule: winner.rule, rank: winner.rank, modifiers: allowed && conditional ? [winner.rule] : [] };
  if (own.rank >= inherited.rank) return own;
  return winner.universal ? inherited : stricter(inherited, own);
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
  return { ...one, modifiers: [...new Set([...one.modifiers, ...other.modifiers])].sort((a, b) => a - b) };
}

/** @param {Decision} decision */
export function needsApproval(decision) {
  return decision.modifiers.some((rule) => rules[rule].approval);
}

/** @param {(verb: string) => Decision} decide */
function byVerb(decide) {
  return Object.fromEntries(verbs.map((verb) => [verb, decide(verb)]));
}
