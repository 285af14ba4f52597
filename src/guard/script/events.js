// Stops what the policy denies before the page hears of it.

import { ask, begin, held, mustAsk, nameInCookie } from "./calls.js";
import { isElement, needsApproval } from "./cascade.js";
import { activate, current, noteEdit } from "./claims.js";
import { VERB_OF, controlAt, decide } from "./controls.js";
import { notice, say, sayDenied } from "./notice.js";

/** @typedef {Event & Partial<KeyboardEvent & SubmitEvent & DragEvent & ClipboardEvent>} AnyEvent */
/** @typedef {(target: HTMLElement, event: AnyEvent) => boolean} Check Whether the event may go on. */

/** @type {Record<string, Check>} */
const checks = {};
/** What the optional parts change in each frame. @type {((realm: typeof window) => void)[]} */
export const patches = [];

check("pointerdown pointerup mousedown mouseup touchstart touchend click auxclick dblclick", press);
check("keydown keypress keyup", type);
check("beforeinput input change paste drop", edit);
check("submit", submit);
check("formdata", formdata);

/** Forms whose write to another host the proxy has just allowed. @type {WeakSet<Element>} */
const cleared = new WeakSet();
const plainSubmit = HTMLFormElement.prototype.submit;

/** @param {string} types @param {Check} allows */
export function check(types, allows) {
  for (const type of types.split(" ")) checks[type] = allows;
}

/** @param {EventTarget} root */
export function listen(root) {
  for (const type in checks) root.addEventListener(type, intercept, true);
}

/** The ways to act that no event announces. @param {typeof window} realm */
export function watchMethods(realm) {
  const { click } = realm.HTMLElement.prototype;
  realm.HTMLElement.prototype.click = function () {
    if (!this.isConnected) listen(this);
    click.call(this);
  };
  realm.HTMLFormElement.prototype.submit = function () {
    if (maySubmit(this, null, () => plainSubmit.call(this))) plainSubmit.call(this);
  };
  for (const patch of patches) patch(realm);
}

/** @param {Event} event */
function intercept(event) {
  const path = /** @type {Node[]} */ (event.composedPath());
  const target = path.find(isElement);
  if (!target || path.includes(notice) || checks[event.type](target, event)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Element} element @param {string} verb @param {boolean} [clicked] */
export function may(element, verb, clicked) {
  const decision = decide(element, verb, clicked);
  // These send no request that a person could approve.
  const allowed = decision.allowed && !(/media|copy/.test(verb) && needsApproval(decision));
  if (!allowed) sayDenied(verb, decision);
  return allowed;
}

/** @type {Check} */
function press(target, event) {
  const [control, kind] = controlAt(target);
  if (![control, target].every((element) => may(element, VERB_OF[kind], true) && !isWaiting(element))) return false;
  // A script's own link saves a file for the button that was pressed.
  const savers = [control, (!event.isTrusted && current()?.element) || control];
  if (kind === "download" && !savers.every((element) => may(element, "download_file"))) return false;
  if (event.type === "click" && event.isTrusted) say();
  if (kind === "text" || kind === "choice" || kind === "file") activate(control);
  else activate(kind === "form" ? control : target, kind === "download" ? "link" : kind);
  return true;
}

/** @type {Check} */
function type(target, event) {
  const [control, kind] = controlAt(target);
  const { key = "", ctrlKey, metaKey } = event;
  if (kind !== "text" && kind !== "choice") {
    return (key !== "Enter" && key !== " ") || target.localName === "body" || press(target, event);
  }
  if (key === "Enter") {
    // In a text area, it is a new line unless the page makes more of it.
    if (event.type === "keydown") activate(control, "button");
    return true;
  }
  return ctrlKey || metaKey || key === "Tab" || key === "Escape" || may(control, "set_input_value");
}

/** @type {Check} */
function edit(target, event) {
  const [control, kind] = controlAt(target);
  const uploads = kind === "file" || !!(event.dataTransfer ?? event.clipboardData)?.files.length;
  if (!may(control, uploads ? "upload_file" : "set_input_value")) {
    // These two come after the fact.
    if (event.type === "input" || event.type === "change") restore(/** @type {HTMLInputElement} */ (control), kind);
    return false;
  }
  const claim = uploads ? "file" : "input";
  noteEdit(control, claim);
  // A text field reports its change when the next element is pressed.
  if (kind === "text" && event.type === "change" && event.isTrusted) return true;
  activate(control, ...(kind === "text" && !uploads ? [claim] : ["button", claim]));
  return true;
}

/** @param {HTMLInputElement} control @param {string} kind */
function restore(control, kind) {
  if (control.localName === "select") {
    for (const option of control.querySelectorAll("option")) option.selected = option.defaultSelected;
  } else if (control.type === "checkbox" || control.type === "radio") control.checked = control.defaultChecked;
  else if ("defaultValue" in control) control.value = kind === "file" ? "" : control.defaultValue;
}

/** The button with which each form was last submitted. @type {WeakMap<Element, HTMLElement | null>} */
const submitters = new WeakMap();

/** @type {Check} */
function submit(target, { submitter = null }) {
  const form = /** @type {HTMLFormElement} */ (target);
  return cleared.has(form) || maySubmit(form, submitter, () => HTMLFormElement.prototype.requestSubmit.call(form, submitter));
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} submitter @param {() => void} again */
function maySubmit(form, submitter, again) {
  const element = submitter ?? form;
  if (!may(element, "submit_form", true) || isWaiting(element)) return false;
  activate(element, "form");
  submitters.set(form, submitter);
  const [method, action] = destination(form);
  if (action.origin === origin || !action.protocol.startsWith("http")) return true;
  const call = begin(method, action, null);
  if (!mustAsk(call)) return true;
  ask(call, action.href, new FormData(form, submitter)).then((allowed) => {
    if (!allowed) return;
    if (call.activation) call.activation.restricted = false;
    cleared.add(form);
    again();
    cleared.delete(form);
  });
  return false;
}

/** The last event before the browser sends a form, whose action the page may have changed by then. @type {Check} */
function formdata(form) {
  const [method, action] = destination(form);
  if (submitters.has(form) && method === "post" && action.origin === origin) nameInCookie(action);
  return true;
}

/** A control's name can hide the form's own properties. @param {Element} form @returns {[string, URL]} */
function destination(form) {
  const read = (/** @type {string} */ name) => submitters.get(form)?.getAttribute(`form${name}`) ?? form.getAttribute(name);
  const method = /^post$/i.test(`${read("method")}`) ? "post" : "get";
  return [method, new URL(read("action") || form.ownerDocument.URL, form.baseURI)];
}

/** Pressing again would send it twice. @param {Element} element */
function isWaiting(element) {
  return [...held.values()].some((activation) => activation?.approval && activation.element === element);
}
