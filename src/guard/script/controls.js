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
  const { localName, type, form, isContentEditable } = /** @type {HTMLInputElement} */ (element);
  if (localName === "a" || localName === "area") {
    if (element.matches(":any-link")) return element.hasAttribute("download") ? "download" : "link";
  } else if (localName === "button" || localName === "input") {
    if (type === "submit" || type === "image") return form ? "form" : "button";
    if (type === "button" || type === "reset") return "button";
    if (type === "file") return type;
    return ["checkbox", "radio", "range", "color"].includes(type) ? "choice" : "text";
  } else if (localName === "select") return "choice";
  else if (localName === "textarea" || (element.hasAttribute("contenteditable") && isContentEditable)) return "text";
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
