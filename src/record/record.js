// Tells the recorder what the page holds, and which element the operator is using. It decides nothing.
(() => {
  const ENDPOINT = "/.doorward/record/";
  const MARK = "data-doorward-used";
  /** How long the page must rest before it is reported, and how often the panel is refreshed. */
  const PAUSE_MS = 250;

  /** @type {ShadowRoot[]} */
  const shadowRoots = [];
  const { XMLHttpRequest, setInterval } = window;
  let hasChanged = true;
  const observer = new MutationObserver(() => (hasChanged = true));
  /** @param {Node} root */
  const watch = (root) => observer.observe(root, { subtree: true, childList: true, characterData: true });

  const panel = document.createElement("doorward-recorder");
  const inside = panel.attachShadow({ mode: "open" });
  inside.innerHTML = `<div style="position:fixed;z-index:2147483647;right:8px;bottom:8px;max-width:28em;padding:8px 12px;
    font:13px/1.4 system-ui;color:#fff;background:#1c2333;border-radius:6px"><b>doorward is recording.</b>
    <span role="status"></span><br><label><input type="checkbox"> Let restricted writes reach the site, as to sign in</label></div>`;
  const status = /** @type {HTMLElement} */ (inside.querySelector("span"));
  const toggle = /** @type {HTMLInputElement} */ (inside.querySelector("input"));
  toggle.addEventListener("change", () => report(toggle.checked ? "forward" : "hold"));

  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (/** @type {ShadowRootInit} */ options) {
    const root = attachShadow.call(this, options);
    shadowRoots.push(root);
    watch(root);
    return root;
  };

  const serialise = () => {
    const root = document.documentElement;
    const tag = /** @type {Element} */ (root.cloneNode()).outerHTML.replace("</html>", "");
    return `<!doctype html>${tag}${root.getHTML({ shadowRoots })}`;
  };

  /** Synchronous, so that the recorder knows of an element before any request that it sends.
   * @param {string} what @param {string} [page] */
  function report(what, page = "") {
    const request = new XMLHttpRequest();
    request.open("POST", location.origin + ENDPOINT + what, false);
    request.setRequestHeader("Doorward-Record", "1");
    try {
      request.send(page);
      /** @type {{latest: string, forwards: boolean}} */
      const state = JSON.parse(request.responseText);
      status.textContent = state.latest;
      toggle.checked = state.forwards;
    } catch {
      status.textContent = "The recorder has stopped.";
    }
  }

  /** @param {Event} event */
  function used(event) {
    const path = event.composedPath().filter((node) => node instanceof Element);
    const isEnter = !(event instanceof KeyboardEvent) || event.key === "Enter";
    if (path.includes(panel) || !isEnter) return;
    const control = path.find((element) => element.matches("a, button, input, select, textarea"));
    const element = (event instanceof SubmitEvent && event.submitter) || control || path[0];
    element?.setAttribute(MARK, event.type);
    report("page", serialise());
    element?.removeAttribute(MARK);
  }

  for (const type of ["click", "submit", "change", "keydown"]) addEventListener(type, used, true);
  watch(document);
  // React cannot hydrate a page that has more in it than it rendered.
  document.currentScript?.remove();
  addEventListener("load", () =>
    setInterval(() => {
      if (!panel.isConnected && window === top) document.documentElement.append(panel);
      if (!document.hidden) report("page", hasChanged ? serialise() : "");
      hasChanged &&= document.hidden;
    }, PAUSE_MS),
  );
})();
