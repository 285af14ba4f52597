// What using an element does, and the decision that this meets.

import { isElement, judge, parentOf, stricter, withClick } from "./cascade.js";

/** @typedef {"link" | "download" | "form" | "file" | "choice" | "text" | "button"} Kind */

/** @type {Record<Kind, string>} */
export const VERB_OF = {
  link: "follow_link",
  download: "follow_link",
  form: "submit_form",
  file: "upload_file",
  choice: "set_input_value",
  text: "set_input_value",
  button: "click_element",
};

/** @param {Element} element @returns {Kind | undefined} */
export function kindOf(element) {
  const { type, form } = /** @type {HTMLInputElement} */ (element);
  if (element.matches(":any-link")) return element.hasAttribute("download") ? "download" : "link";
  if (!element.matches("button, input, select, textarea, [contenteditable]:read-write")) return;
  if (type === "file") return type;
  if (form && /submit|image/.test(type)) return "form";
  return /submit|image|button|reset/.test(type) ? "button" : /select|checkbox|radio|range|color/.test(type) ? "choice" : "text";
}

/** The control that an event on `target` works. @param {HTMLElement} target @returns {[HTMLElement, Kind]} */
export function controlAt(target) {
  for (let node = /** @type {Node | null} */ (target); node && node !== target.ownerDocument; node = parentOf(node)) {
    const kind = isElement(node) && kindOf(node);
    if (kind) return [/** @type {HTMLElement} */ (node), kind];
  }
  return [target, "button"];
}

/** The form that `form=` ties a control to. @param {Element} control */
export function tiedForm(control) {
  return (control.hasAttribute("form") && /** @type {HTMLInputElement} */ (control).form) || null;
}

/** @param {Element} element @param {string} verb @param {boolean} [clicked] */
export function decide(element, verb, clicked, { on } = judge(element)) {
  const form = ["submit_form", "set_input_value", "upload_file"].includes(verb) && tiedForm(element);
  const decision = form ? stricter(on[verb], judge(form).on[verb]) : on[verb];
  return clicked ? withClick(decision, on.click_element) : decision;
}
