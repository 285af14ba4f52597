// Blanks what the policy withholds. No node is removed, since frameworks hold on to them.

import { isElement, judge, members, rules } from "./cascade.js";
import { notice } from "./notice.js";
import { settings } from "./settings.js";
import { survey, within } from "./survey.js";

/** @typedef {import("./cascade.js").Verdict} Verdict */

export const CONTENT = "alt aria-description aria-label content label placeholder poster src srcdoc srcset title value".split(" ");
/** The attributes that can make a selector match. */
export const SELECTED = ["id", "class", "href", ...members.flatMap(({ selector }) => selector.match(/(?<=\[)[\w-]+/g) ?? [])];
const METADATA = 'title, script[type*="ld+json"], meta[property], meta[name=description], meta[name^=twitter]';
const hidesMetadata = settings.strict || rules.some((rule) => /^(all|read_metadata)/.test(rule.verb));

/** @param {Node} node A text, or the top of a part of the page. */
export function withhold(node) {
  const scope = /** @type {Element} */ (node);
  if (notice.contains(node)) return;
  if (!scope.querySelector) {
    if (node.parentElement?.matches("title, script, style")) withhold(node.parentElement);
    else if (hides(judge(node))) blankText(node);
    return;
  }
  const [found, verdictOf] = survey(scope, ({ rule }) => /^(all|read)/.test(rules[rule].verb));
  const blanked = new Set();
  /** @param {Node} node */
  function blank(node) {
    if (node === notice || blanked.has(node)) return;
    blanked.add(node);
    const hidden = hides(verdictOf(node));
    if (isElement(node)) {
      if (node.matches("script, style, link, meta, head > title")) return;
      if (hidden) blankAttributes(node);
      /** @type {Partial<HTMLSlotElement>} */ (node).assignedNodes?.().forEach(withhold);
    } else if (hidden) blankText(node);
    node.childNodes.forEach(blank);
  }
  for (const top of [scope, ...found.keys()]) if (hides(verdictOf(top))) blank(top);
  if (!hidesMetadata) return;
  for (const element of within(scope, METADATA)) {
    if (!hides(verdictOf(element), "read_metadata")) continue;
    element.removeAttribute("content");
    element.childNodes.forEach(blankText);
  }
}

/** @param {Verdict} verdict */
function hides({ on }, verb = "read_content") {
  return !on[verb].allowed || on[verb].modifiers.some((rule) => rules[rule].approval && !rules[rule].pageWide);
}

/** @param {Node} node */
function blankText(node) {
  if (node.nodeType === Node.TEXT_NODE && node.nodeValue?.trim()) node.nodeValue = "";
}

/** @param {Element} element */
function blankAttributes(element) {
  for (const name of element.getAttributeNames()) {
    const isProse = /^data-(?!agent)/.test(name) && /\w\s\w+\s\w/.test(`${element.getAttribute(name)}`);
    // Without its value, a choice or a hidden field would break its form.
    const isNeeded = name === "value" && element.matches("button, option, [type=hidden], [type=checkbox], [type=radio], [type=submit]");
    if (isProse ? !SELECTED.includes(name) : CONTENT.includes(name) && !isNeeded) element.removeAttribute(name);
  }
}
