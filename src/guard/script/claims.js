// Remembers which element was last used, so that the proxy can judge the requests that follow. See `guard/claim.rs`.

import { judge, needsApproval } from "./cascade.js";
import { tiedForm } from "./controls.js";
import { settings } from "./settings.js";

/**
 * @typedef {object} Activation
 * @property {HTMLElement} element
 * @property {HTMLFormElement | null} form
 * @property {Set<string>} claims
 * @property {boolean} conditional A rule with modifiers is involved.
 * @property {boolean} restricted That, or a deny that only a write would meet.
 * @property {boolean} approval
 * @property {string[]} typed What a submitted form's text fields held.
 * @property {number} at
 * @property {boolean} [wrote]
 */

/** How long after its use an element that has already written is taken to send more. */
const FOLLOW_UP_MS = 10_000;
/** How long a write may lag behind its element while another is being used. */
const OVERLAP_MS = 1000;

/** @type {Activation | undefined} */
let last;

/** Files that were picked, and controls that were changed under a rule with modifiers, until a write has carried them. @type {Map<HTMLElement, string>} */
const edits = new Map();

export function current() {
  return last && (!last.wrote || performance.now() - last.at < FOLLOW_UP_MS) ? last : undefined;
}

/** @param {HTMLElement} element @param {...string} kinds Without any, the element sends nothing. */
export function activate(element, ...kinds) {
  const at = performance.now();
  const submits = kinds[0] === "form";
  // A script may answer a click by submitting a form of its own.
  const earlier = last && !last.wrote && at - last.at < OVERLAP_MS && (submits || last.conditional) ? last : undefined;
  if (!kinds.length) return void (last = earlier);

  const form = /** @type {HTMLInputElement} */ (element).form ?? element.closest("form");
  const judged = [element, tiedForm(element)].flatMap((one) => (one ? [judge(one)] : []));
  const claims = new Set([...(earlier?.claims ?? []), ...kinds.flatMap((kind) => judged.map(({ chain }) => kind + chain))]);
  const met = kinds.flatMap((kind) => VERBS_MET[kind]).flatMap((verb) => judged.map(({ on }) => on[verb]));
  for (const [control, kind] of edits) {
    if (!control.isConnected) edits.delete(control);
    else if (control.closest("form") === form) {
      const { chain, on } = judge(control);
      claims.add(kind + chain);
      met.push(on[VERBS_MET[kind][0]]);
    }
  }
  const fields = submits && form ? form.querySelectorAll("input:not([type=hidden]), textarea") : [];
  const conditional = met.some((decision) => decision.modifiers.length);
  last = {
    element,
    form,
    claims,
    at,
    conditional: conditional && kinds[0] !== "input",
    restricted: conditional || !!earlier?.restricted || met.some((decision) => !decision.allowed),
    approval: !!earlier?.approval || met.some(needsApproval),
    typed: [...fields].map((field) => /** @type {HTMLInputElement} */ (field).value).filter(Boolean),
  };
}

/** @param {HTMLElement} control @param {string} kind */
export function noteEdit(control, kind) {
  if (kind === "file" || judge(control).on[VERBS_MET[kind][0]].modifiers.length) edits.set(control, kind);
}

/** @param {Activation} [activation] */
export function noteWritten(activation) {
  for (const control of edits.keys()) if (activation && control.closest("form") === activation.form) edits.delete(control);
}

/** The value of `Doorward-Element`. @param {Activation} [activation] @param {...string} carrier Where the call holds the form's fields. */
export function claimOf(activation, ...carrier) {
  const claims = [...(activation?.claims ?? [])];
  return [settings.version, ...(claims.length ? claims : ["none"]), ...carrier].join("~");
}

/** Whether a call holds what was typed into the form, and so submits it even if it only reads. @param {Activation | undefined} activation @param {string} sent */
export function carriesForm(activation, sent) {
  return activation?.typed.some((text) => sent.includes(JSON.stringify(text)));
}

/** @type {Record<string, string[]>} */
const VERBS_MET = {
  form: ["submit_form", "click_element"],
  button: ["submit_form", "click_element"],
  link: ["submit_form", "click_element", "follow_link"],
  input: ["set_input_value"],
  file: ["upload_file"],
};
