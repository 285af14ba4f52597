// `copy_to_clipboard`. Only a policy that restricts it gets this part.

import { members, rules } from "./cascade.js";
import { current } from "./claims.js";
import { check, may, patches } from "./events.js";

check("copy cut", (target) => mayCopy(target, (element) => !!target.ownerDocument.getSelection()?.containsNode(element, true)));

// A "Copy" button hands over text, not an element.
patches.push(({ navigator: { clipboard }, document }) => {
  for (const name of /** @type {const} */ (["write", "writeText"])) {
    const write = clipboard?.[name].bind(clipboard);
    if (!write) return;
    clipboard[name] = async (/** @type {string | ClipboardItems} */ data) => {
      const text = `${data}`.trim();
      const isSource = (/** @type {Element} */ element) => {
        const own = element.textContent.trim();
        return !!(own && text) && (own.includes(text) || text.includes(own));
      };
      if (!mayCopy(current()?.element ?? document.body, isSource)) throw new TypeError("Refused");
      return write(/** @type {never} */ (data));
    };
  }
});

/** @param {Element} target @param {(element: Element) => boolean} isSource */
function mayCopy(target, isSource) {
  const named = members.filter(({ rule }) => !rules[rule].pageWide && /^(all|copy)/.test(rules[rule].verb));
  const sources = named.flatMap(({ selector }) => [...target.ownerDocument.querySelectorAll(selector)]).filter(isSource);
  return [target, ...sources].every((element) => may(element, "copy_to_clipboard"));
}
