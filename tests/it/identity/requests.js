// Makes each kind of request that only a script can, then goes on to the page named in `then`.

/** @type {(target: EventTarget, ...events: string[]) => Promise<unknown>} */
const first = (target, ...events) =>
  new Promise((resolve) => events.forEach((event) => target.addEventListener(event, resolve)));

if (document.readyState !== "complete") await first(window, "load");
navigator.sendBeacon("/beacon", "1");
document.forms[0].submit();
await Promise.all([
  first(document.getElementsByTagName("iframe")[0], "load"),
  fetch("/fetch"),
  fetch("/put", { method: "PUT", body: "1" }),
  fetch("/redirect"),
  first(new EventSource("/events"), "error"),
  first(new WebSocket(`${location.origin.replace("http", "ws")}/socket`), "error"),
]);
if (isSecureContext) {
  const { installing } = await navigator.serviceWorker.register("/service-worker");
  if (installing) await first(installing, "statechange");
}
await first(new Worker("/worker"), "message");

const next = new URLSearchParams(location.search).get("then");
if (next) location.assign(next);

export {};
