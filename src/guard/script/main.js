// Watches the page, its shadow roots and its frames.

import { watchFetch } from "./calls.js";
import { isElement, judge, members } from "./cascade.js";
import { listen, watchMethods } from "./events.js";
import { within } from "./survey.js";
import { tag, untag } from "./tagging.js";
import { CONTENT, SELECTED, withhold } from "./withholding.js";
import { watchXhr } from "./xhr.js";

/** @typedef {import("./survey.js").Scope} Scope */
/** @typedef {typeof window & {[GUARD]?: (realm: Realm) => void}} Realm */

/** Past this many changes at once, the whole page is quicker to go through than each of them. */
const FEW_CHANGES = 8;
const GUARD = Symbol.for("doorward");

const structural = members.flatMap((member) => (member.structural ? [member.selector] : []));
/** @type {WeakSet<Node>} */
const watched = new WeakSet();
/** By their hosts, closed ones included. @type {WeakMap<Node, ShadowRoot>} */
const shadowRoots = new WeakMap();
let hasShadows = false;

/** @param {Realm} realm */
function guard(realm) {
  listen(realm);
  watch(realm.document);
  if (realm[GUARD]) return;
  realm[GUARD] = guard;
  watchFetch(realm);
  watchXhr(realm);
  watchMethods(realm);

  const { attachShadow } = realm.Element.prototype;
  realm.Element.prototype.attachShadow = function (/** @type {ShadowRootInit} */ options) {
    return adopt(attachShadow.call(this, options));
  };
  // The only way into a closed root that came with the HTML.
  const { attachInternals } = realm.HTMLElement.prototype;
  realm.HTMLElement.prototype.attachInternals = function () {
    const internals = attachInternals.call(this);
    if (internals.shadowRoot) adopt(internals.shadowRoot);
    return internals;
  };
  // A script can use a new frame before any observer hears of it.
  const frames = realm.HTMLIFrameElement.prototype;
  for (const name of ["contentWindow", "contentDocument"]) {
    const get = Object.getOwnPropertyDescriptor(frames, name)?.get;
    Object.defineProperty(frames, name, {
      get() {
        enter(this);
        return get?.call(this);
      },
    });
  }
}

/** @param {ShadowRoot} root */
function adopt(root) {
  hasShadows = true;
  shadowRoots.set(root.host, root);
  // Some events never leave a shadow root, and from outside a closed one all seem to come from its host.
  listen(root);
  watch(root);
  return root;
}

const frameDocument = Object.getOwnPropertyDescriptor(HTMLIFrameElement.prototype, "contentDocument")?.get;

/** @param {Element} frame */
function enter(frame) {
  const realm = frame.localName === "iframe" && frameDocument?.call(frame)?.defaultView;
  if (realm) guard(realm);
}

/** @param {Document | ShadowRoot} root */
function watch(root) {
  if (watched.has(root)) return;
  watched.add(root);
  new MutationObserver((changes) => update(root, changes)).observe(root, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeFilter: [...SELECTED, ...CONTENT],
  });
  root.addEventListener("load", (event) => enter(/** @type {Element} */ (event.target)), true);
  // The parser attaches declarative shadow roots unannounced.
  root.addEventListener("DOMContentLoaded", () => sweep(root, true));
  sweep(root);
}

/** @param {Document | ShadowRoot} root @param {MutationRecord[]} changes */
function update(root, changes) {
  // `document.open()` removes every listener.
  if (changes[0].target === root && "defaultView" in root && root.defaultView) listen(root.defaultView);
  /** @type {Set<Node>} */
  const nodes = new Set();
  for (const change of changes) {
    const attribute = change.attributeName;
    if (attribute && SELECTED.includes(attribute)) untag(/** @type {Element} */ (change.target));
    if (nodes.size > FEW_CHANGES) continue;
    if (change.type === "childList") change.addedNodes.forEach((node) => nodes.add(node));
    // What has just been blanked is reported too.
    else if (change.target.nodeValue !== "") nodes.add(change.target);
  }
  if (nodes.size > FEW_CHANGES) return sweep(root);
  for (const node of nodes) {
    if (isElement(node)) sweep(node);
    else if (node.isConnected) withhold(node);
  }
  if (structural.some((selector) => root.querySelector(selector))) sweep(root);
}

/** @param {Scope} scope */
function sweep(scope, findsShadows = hasShadows) {
  if (!scope.isConnected) return;
  withhold(scope);
  tag(scope);
  for (const element of within(scope, findsShadows ? "*" : "iframe")) {
    const shadow = shadowRoots.get(element) ?? element.shadowRoot;
    if (shadow) sweep(adopt(shadow));
    if (element.localName !== "iframe") continue;
    enter(element);
    if (/** @type {HTMLIFrameElement} */ (element).src.startsWith(origin)) continue;
    // Events in another site's frame cannot be seen, so one that must not be used is switched off.
    const { on } = judge(element);
    if (!on.click_element.allowed || (element.closest("form") && !(on.submit_form.allowed && on.set_input_value.allowed))) {
      element.toggleAttribute("inert", true);
    }
  }
}

// React 18 cannot hydrate a head that has more in it than it rendered.
document.currentScript?.remove();
// A page and its frames share one guard, since a button in one may send from another. So do pages that Turbo swaps in.
const [own, outer] = /** @type {Realm[]} */ ([window, frameElement?.ownerDocument.defaultView]);
(own[GUARD] ?? outer?.[GUARD] ?? guard)(own);
