// Names the element behind each write, shows refusals, and holds a call until it is approved.

import { carriesForm, claimOf, current, noteWritten } from "./claims.js";
import { say } from "./notice.js";
import { settings } from "./settings.js";

/** @typedef {import("./claims.js").Activation} Activation */
/** @typedef {{activation?: Activation, claim?: string, writes: boolean, shown: boolean, foreign: boolean}} Call */

export const HEADER = "Doorward-Element";
const POLL_MS = 1000;
const plainFetch = fetch.bind(window);

/** What each approval URL is holding up. @type {Map<string, Activation | undefined>} */
export const held = new Map();

/** @param {typeof window} realm */
export function watchFetch(realm) {
  const { fetch, navigator, Request } = realm;
  const { sendBeacon } = navigator;

  realm.fetch = async (input, init) => {
    const request = new Request(input, init);
    const call = begin(request.method, new URL(request.url), init?.body);
    if (call.foreign) {
      // What outlives the page only reports on the visit, and would need an approval of its own.
      if (mustAsk(call) && !request.keepalive && !(await ask(call, request.url, await request.clone().blob(), request.signal))) {
        throw new TypeError("Refused");
      }
      return fetch(request);
    }
    call.shown &&= !/prefetch/.test(`${[...request.headers]}`);
    // Without CORS, a request can have no headers of its own.
    return exchange(call, call.claim && request.mode === "no-cors" ? new Request(request, { mode: "cors" }) : request, fetch);
  };

  navigator.sendBeacon = (/** @type {string | URL} */ url, /** @type {BodyInit | null} */ body = null) => {
    if (new URL(url, realm.document.baseURI).origin !== origin) return sendBeacon.call(navigator, url, body);
    realm.fetch(url, { method: "POST", body, keepalive: true }).catch(() => {});
    return true;
  };
}

/** @param {string} method @param {URL} url @param {unknown} body @returns {Call} */
export function begin(method, url, body) {
  const activation = current();
  const writes = !/^(get|head|options)$/i.test(method);
  const sent = JSON.stringify([...url.searchParams.values()]) + (typeof body === "string" ? body : "");
  const claim = carriesForm(activation, sent) ? claimOf(activation, writes ? "body" : "query") : writes ? claimOf(activation) : undefined;
  const foreign = url.origin !== origin;
  if (activation && claim && !foreign) activation.wrote = true;
  return { activation, claim, writes, foreign, shown: !!activation };
}

/** @param {Call} call */
export function mustAsk(call) {
  return call.writes && !!call.activation?.restricted;
}

/**
 * The proxy never sees a write to another host, so it is sent a copy to judge.
 * @param {Call} call @param {string} to @param {BodyInit | null} [body] @param {AbortSignal} [signal]
 */
export async function ask(call, to, body, signal) {
  if (call.activation) call.activation.wrote = true;
  const url = new URL(`${settings.elsewhere}?${new URLSearchParams({ to })}`, origin);
  return (await exchange(call, new Request(url, { method: "POST", body, signal }), plainFetch)).ok;
}

/** @param {Call} call @param {Request} request @param {typeof fetch} send */
async function exchange(call, request, send) {
  if (call.claim) request.headers.set(HEADER, call.claim);
  for (;;) {
    const response = await send(request.clone());
    const approval = review(call, response.headers.get("doorward-refusal"));
    if (!approval) return response;
    const approved = await awaitApproval(call, approval, request.signal);
    request.signal.throwIfAborted();
    if (!approved) return response;
  }
}

/** Shows a refusal, or returns it if an approval would lift it. @param {Call} call @param {string | null} [header] */
export function review(call, header) {
  if (!header) return void (call.writes && noteWritten(call.activation));
  const refusal = new URLSearchParams(header);
  const url = refusal.get("approval_url");
  const detail = refusal.get("detail");
  if (url && (call.writes || call.shown) && !held.has(url)) return { url, detail };
  // What a page sends of its own accord is no concern of the agent's.
  if (!url && call.shown) say(`Refused. ${detail}`);
}

/** @param {Call} call @param {{url: string, detail: string | null}} approval @param {AbortSignal} signal */
export async function awaitApproval({ activation }, { url, detail }, signal) {
  held.set(url, activation);
  let state = "pending";
  while (/pending|unknown/.test(state) && !signal.aborted) {
    say(`Not sent yet. ${detail}\nApproval URL: ${url}`, url);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // The link may name the site by another of its hosts.
    const status = plainFetch(`${origin}${new URL(url).pathname}/status`).then((answer) => answer.json());
    state = (await status.catch(() => {}))?.state ?? state;
  }
  held.delete(url);
  say("", url);
  if (signal.aborted) say(`Not sent. Do this again once it is approved.\nApproval URL: ${url}`);
  else if (state !== "approved") say(`Not sent. The approval is ${state}.`);
  // What the application sends next still comes from the same element.
  if (activation) activation.at = performance.now();
  return state === "approved";
}

/** A form that the browser sends itself can have no header, so a cookie for its URL names the element. @param {URL} action */
export function nameInCookie(action) {
  const activation = current();
  // It is sent again after an approval, which may take twenty minutes.
  const seconds = activation?.approval ? 1200 : 10;
  document.cookie = `doorward-element=${claimOf(activation)}; path=${action.pathname}; max-age=${seconds}; samesite=strict`;
}
