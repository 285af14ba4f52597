// Gives what scripts add the four attributes, as `page/plan/tagging.rs` does for what is served.

import { descend, judge, members, needsApproval, parentOf, positions, rules, universals, verbs } from "./cascade.js";
import { decide } from "./controls.js";
import { survey, within } from "./survey.js";

/** @typedef {import("./cascade.js").Verdict} Verdict */

const TAGS = ["allow", "deny", "confirm", "limits"].map((name) => `data-agent-${name}`);

/** With their matches. @type {WeakMap<Element, string>} */
const tagged = new WeakMap();
/** By what is inherited, then by matches and role. @type {Map<Verdict, Map<string, string[][]>>} */
const cache = new Map();

/** @param {import("./survey.js").Scope} scope */
export function tag(scope) {
  const [found, verdictOf] = survey(scope, () => true, tagged);
  found.forEach((matches, element) => {
    const { localName, parentNode } = element;
    if (matches) tagged.set(element, matches);
    // The proxy has tagged the root, which also speaks for `*` and `strict`.
    if (localName === "html" || !parentNode) return;
    const inherited = element === scope ? judge(parentOf(element)) : verdictOf(parentNode);
    const verdict = descend(inherited, matches);
    const isSubmit = /submit|image/.test(/** @type {HTMLInputElement} */ (element).type);
    const clickedFor = isSubmit ? "submit_form" : element.matches(":any-link") ? "follow_link" : "";
    const cases = element.hasAttribute("form") ? new Map() : (cache.get(inherited) ?? cache.set(inherited, new Map()).get(inherited));
    const tags = cases?.get(matches + clickedFor) ?? tagsOf(element, matches, clickedFor, inherited, verdict);
    cases?.set(matches + clickedFor, tags);
    for (const pair of tags) element.setAttribute(pair[0], pair[1]);
    // `*` can take a decision back from a selector that is no more specific.
    if (descend(verdict, "") !== verdict) for (const child of element.children) found.set(child, found.get(child) ?? "");
  });
}

/** For when a change of attributes may have made them untrue. @param {Element} scope */
export function untag(scope) {
  for (const element of within(scope, `:is([${TAGS.join("],[")}]):not(html)`)) {
    tagged.delete(element);
    for (const name of TAGS) element.removeAttribute(name);
  }
}

/** @param {Element} element @param {string} matches @param {string} clickedFor @param {Verdict} inherited @param {Verdict} verdict */
function tagsOf(element, matches, clickedFor, inherited, verdict) {
  /** @type {(a: import("./cascade.js").Decision, b: typeof a) => boolean} */
  const alike = (a, b) => a.allowed === b.allowed && `${a.modifiers}` === `${b.modifiers}`;
  const verbsOf = (/** @type {string} */ matches) => positions(matches).map((index) => rules[members[index].rule].verb);
  const changed = (/** @type {string} */ verb) => rules[verdict.on[verb].rule]?.verb === verb && !alike(inherited.on[verb], verdict.on[verb]);
  const named = [...verbsOf(matches), ...verbsOf(universals).filter(changed)];
  /** @type {string[][]} */
  const lists = [[], [], [], []];
  for (const verb of verbs) {
    if (!named.includes(verb) && !named.includes("all")) continue;
    const decision = decide(element, verb, verb === clickedFor, verdict);
    // Beside `all`, a verb is listed only as an exception to it.
    if (!named.includes(verb) && alike(verdict.on.all, decision)) continue;
    lists[decision.allowed ? (needsApproval(decision) ? 2 : 0) : 1].push(verb);
    const limits = decision.modifiers.map((rule) => rules[rule].limits).join("");
    if (limits) lists[3].push(verb + limits);
  }
  return lists.map((list, index) => [TAGS[index], list.join(index < 3 ? " " : "; ")]).filter((pair) => pair[1]);
}
