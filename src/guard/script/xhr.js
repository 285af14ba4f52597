// What `calls.js` does for `fetch`, for `XMLHttpRequest`.

import { HEADER, ask, awaitApproval, begin, mustAsk, review } from "./calls.js";

/** @param {typeof window} realm */
export function watchXhr(realm) {
  realm.XMLHttpRequest = class extends realm.XMLHttpRequest {
    /** @type {Parameters<XMLHttpRequest["open"]> | undefined} */
    #opened;
    /** @type {[string, string][]} */
    #headers = [];
    /** @type {((event: Event) => void) | undefined} */
    #intercept;
    #abandon = new AbortController();

    constructor() {
      super();
      // Ahead of the application's listeners, which are not to hear of an attempt that is held.
      for (const type of ["readystatechange", "loadstart", "progress", "load", "loadend"]) {
        this.addEventListener(type, (event) => this.#intercept?.(event));
      }
    }

    /** @param {[string, string | URL, ...unknown[]]} opened */
    open(...opened) {
      this.#release();
      this.#headers = [];
      super.open(...(this.#opened = /** @type {Parameters<XMLHttpRequest["open"]>} */ (opened)));
    }

    /** @param {string} name @param {string} value */
    setRequestHeader(name, value) {
      super.setRequestHeader(name, value);
      this.#headers.push([name, value]);
    }

    abort() {
      this.#release();
      super.abort();
    }

    /** @param {XMLHttpRequestBodyInit | null} [body] */
    send(body) {
      const opened = this.#opened;
      if (!opened) return super.send(body);
      const [url, mayWait, { signal }] = [new URL(opened[1], realm.document.baseURI), opened.length < 3 || opened[2], this.#abandon];
      const call = begin(opened[0], url, body);
      const finish = (/** @type {string[]} */ ...types) => types.forEach((type) => this.dispatchEvent(new ProgressEvent(type)));
      if (call.foreign) {
        if (!mustAsk(call)) return super.send(body);
        if (!mayWait) throw new TypeError("Refused");
        const proceed = (/** @type {boolean} */ allowed) => (allowed ? super.send(body) : finish("error", "loadend"));
        return void ask(call, url.href, body, signal).then(proceed, () => signal.aborted || proceed(false));
      }
      if (call.claim) this.setRequestHeader(HEADER, call.claim);
      const onAnswer = (/** @type {Event} */ event) => {
        if (this.readyState < this.HEADERS_RECEIVED) return;
        this.#intercept = undefined;
        const approval = review(call, this.getResponseHeader("doorward-refusal"));
        if (!approval || !mayWait) return;
        (this.#intercept = (event) => event.stopImmediatePropagation())(event);
        awaitApproval(call, approval, signal).then((approved) => {
          if (signal.aborted) return;
          if (!approved) {
            this.#intercept = undefined;
            return finish("readystatechange", "load", "loadend");
          }
          super.open(...opened);
          for (const header of this.#headers) super.setRequestHeader(...header);
          super.send(body);
          this.#intercept = onAnswer;
        });
      };
      this.#intercept = onAnswer;
      super.send(body);
    }

    #release() {
      this.#intercept = undefined;
      this.#abandon.abort();
      this.#abandon = new AbortController();
    }
  };
}
