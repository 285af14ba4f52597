// Tags what scripts add to the page, and blanks what the policy withholds. No node is removed, since frameworks hold on to them.

import { aboveRoot, descend, isElement, judge, matching, members, needsApproval, parentOf, rules, shadowRoots, universals, verbs } from "./cascade.js";
import { decide, kindOf, tiedForm } from "./controls.js";
import { notice } from "./notice.js";

/** @typedef {import("./cascade.js").Verdict} Verdict */
/** @typedef {Element | Document | ShadowRoot} Scope */

const TAGS = ["allow", "deny", "confirm", "limits"].map((name) => `data-agent-${name}`);
const CONTENT = "alt aria-description aria-label aria-valuetext data label placeholder poster src srcdoc srcset title value".split(" ");
const METADATA = 'title, script[type="application/ld+json" i], meta[content]:not([http-equiv], [name*=csrf i], [name=viewport], [name=robots], [name=referrer], [name=theme-color], [name=color-scheme])';

/** The attributes that can make a selector match. */
export const SELECTED = ["id", "class", "href", ...members.flatMap(({ selector }) => selector.match(/(?<=\[)[\w-]+/g) ?? [])];
export const WATCHED = [...SELECTED, ...CONTENT, "content"];

const hidesMetadata = !aboveRoot.on.read_metadata.allowed || rules.some((rule) => /^(all|read_metadata)$/.test(rule.verb));
/** @type {Map<Verdict, Map<string, string[]>>} */
const tagsByCase = new Map();

/** Applies the rules to `scope` and all in it. @param {Scope} scope */
export function apply(scope) {
  if (notice.contains(scope)) return;
  // One query for each selector is far quicker than testing each element.
  /** @type {Map<Node, number[]>} */
  const found = new Map(isElement(scope) ? [[scope, matching(scope)]] : []);
  members.forEach((member, index) => {
    if (member.universal) return;
    for (const element of scope.querySelectorAll(member.selector)) {
      const matched = found.get(element);
      if (matched) matched.push(index);
      else found.set(element, [index]);
    }
  });

  /** @type {Map<Node | null, Verdict>} */
  const known = new Map([[scope, judge(scope)]]);
  /** @param {Node | null} node @returns {Verdict} */
  const verdictOf = (node) => {
    let verdict = known.get(node);
    if (!verdict) {
      if (!node || !scope.contains(node)) return judge(node);
      verdict = verdictOf(parentOf(node));
      if (isElement(node)) known.set(node, (verdict = descend(verdict, found.get(node) ?? [])));
    }
    return verdict;
  };

  for (const [node, matched] of found) {
    const element = /** @type {HTMLElement} */ (node);
    const [inherited, verdict] = [verdictOf(parentOf(element)), verdictOf(element)];
    tag(element, matched, inherited, verdict);
    // `*` can take a decision back from a selector that is no more specific.
    if (descend(verdict, []) !== verdict) for (const child of element.children) found.set(child, found.get(child) ?? []);
    if (element !== scope && hides(verdict) && !hides(inherited)) blank(element, verdictOf);
  }
  if (hides(verdictOf(scope))) blank(scope, verdictOf);
  if (!hidesMetadata) return;
  for (const element of within(scope, METADATA)) {
    if (!hides(verdictOf(element), "read_metadata")) continue;
    element.removeAttribute("content");
    element.childNodes.forEach(blankText);
  }
}

/** For when a change of attributes may have made them untrue. @param {Element} scope */
export function untag(scope) {
  for (const element of within(scope, TAGS.map((name) => `[${name}]`).join())) {
    if (element.localName !== "html") TAGS.forEach((name) => element.removeAttribute(name));
  }
}

/** @param {Scope} scope @param {string} selector */
export function within(scope, selector) {
  return [...(isElement(scope) && scope.matches(selector) ? [scope] : []), ...scope.querySelectorAll(selector)];
}

/** @param {Verdict} verdict */
function hides({ on }, verb = "read_content") {
  return !on[verb].allowed || on[verb].modifiers.some((rule) => rules[rule].approval && !rules[rule].pageWide);
}

/** For a text that has appeared or changed. @param {Node} text */
export function applyToText(text) {
  const element = text.parentElement;
  if (element?.matches(METADATA)) apply(element);
  else if (!element?.matches("script, style") && !notice.contains(text) && hides(judge(text))) blankText(text);
}

/** @param {Node} node @param {(node: Node) => Verdict} verdictOf */
function blank(node, verdictOf) {
  if (node === notice || (isElement(node) && node.matches("script, style, link, meta, head > title"))) return;
  if (hides(verdictOf(node))) {
    blankText(node);
    if (isElement(node)) blankAttributes(node);
  }
  const slotted = /** @type {Partial<HTMLSlotElement>} */ (node).assignedNodes?.() ?? [];
  for (const child of [...node.childNodes, ...slotted, shadowRoots.get(node)]) if (child) blank(child, verdictOf);
}

/** @param {Node} node */
function blankText(node) {
  if (node.nodeType === Node.TEXT_NODE && node.nodeValue?.trim()) node.nodeValue = "";
}

/** @param {Element} element */
function blankAttributes(element) {
  // Without its value, a choice or a hidden field would break its form.
  const keepsValue = element.matches("button, option, [type=hidden], [type=checkbox], [type=radio], [type=submit]");
  for (const name of element.getAttributeNames()) {
    const isProse = name.startsWith("data-") && !TAGS.includes(name) && /\w \w+ \w/.test(`${element.getAttribute(name)}`);
    const isContent = CONTENT.includes(name) && !(name === "value" && keepsValue);
    if ((isProse || isContent) && !SELECTED.includes(name)) element.removeAttribute(name);
  }
}

/** As `page/plan/tagging.rs` does. @param {Element} element @param {number[]} matched @param {Verdict} inherited @param {Verdict} verdict */
function tag(element, matched, inherited, verdict) {
  // The proxy has tagged the root, which also speaks for `*` and `strict`.
  if (element === element.ownerDocument.documentElement) return;
  const kind = kindOf(element);
  const cases = tagsByCase.get(inherited) ?? new Map();
  tagsByCase.set(inherited, cases);
  const key = `${kind}${matched}`;
  const isTied = tiedForm(element);
  const values = (!isTied && cases.get(key)) || tagValues(element, matched, inherited, verdict);
  if (!isTied) cases.set(key, values);
  TAGS.forEach((name, index) => {
    if (values[index] && !element.hasAttribute(name)) element.setAttribute(name, values[index]);
  });
}

/** @param {Element} element @param {number[]} matched @param {Verdict} inherited @param {Verdict} verdict */
function tagValues(element, matched, inherited, verdict) {
  /** @type {(a: import("./cascade.js").Decision, b: typeof a) => boolean} */
  const alike = (a, b) => a.allowed === b.allowed && `${a.modifiers}` === `${b.modifiers}`;
  const verbOf = (/** @type {number} */ index) => rules[members[index].rule].verb;
  const changed = (/** @type {string} */ verb) => rules[verdict.on[verb].rule]?.verb === verb && !alike(inherited.on[verb], verdict.on[verb]);
  const named = [...matched.map(verbOf), ...universals.map(verbOf).filter(changed)];
  const isSubmit = element.matches("button:not([type=button i], [type=reset i]), input[type=submit i], input[type=image i]");
  const clickedFor = element.matches(":any-link") ? "follow_link" : isSubmit && "submit_form";
  /** @type {string[][]} */
  const lists = [[], [], [], []];
  for (const verb of verbs) {
    const decision = decide(element, verb, verb === clickedFor, verdict);
    if (!named.includes(verb) && (!named.includes("all") || alike(verdict.on.all, decision))) continue;
    lists[decision.allowed ? (needsApproval(decision) ? 2 : 0) : 1].push(verb);
    const limits = decision.modifiers.map((rule) => rules[rule].limits).join("");
    if (limits) lists[3].push(verb + limits);
  }
  return lists.map((list, index) => list.join(index < 3 ? " " : "; "));
}
