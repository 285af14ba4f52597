// Tells the agent, on the screen, what was refused and what waits for approval.

import { rules } from "./cascade.js";

/** Outside the policy, and out of the way of clicks. Styled by properties, which every CSP allows. */
export const notice = document.createElement("div");
notice.id = "doorward-notice";
notice.role = "alert";
notice.popover = "manual";
notice.style.cssText =
  "all:initial;position:fixed;inset:auto 1em 1em;padding:1em;border:2px solid #b50;background:#ffe;color:#111;" +
  "font:16px/1.4 system-ui;white-space:pre-line;overflow-wrap:anywhere;pointer-events:none";

/** @type {Map<string, string>} */
const lines = new Map();

/** Replaces the line about `topic`, or removes it. @param {string} [text] */
export function say(text, topic = "") {
  if (text) lines.set(topic, text);
  else if (!lines.delete(topic)) return;
  if (!lines.size) return notice.remove();
  const all = [...lines.values()].join("\n");
  // All else is inert while a modal dialog is open, and so hidden from assistive technology.
  const place = document.querySelector("dialog:modal") ?? document.body ?? document.documentElement;
  if (notice.parentNode !== place) {
    place.append(notice);
    notice.showPopover();
  }
  if (notice.textContent !== all) notice.textContent = all;
}

/** @param {string} verb @param {import("./cascade.js").Decision} decision */
export function sayDenied(verb, decision) {
  const rule = rules[decision.rule];
  say(`Refused. This site's policy does not let agents do this: ${rule?.verb ?? verb} on ${rule?.selector ?? "*"}`);
}
