// Builds each page by script under its guard, and returns how it and the proxy's copy of the same page end up.

/** @param {{script: string, body: string, copy: string}[]} cases */
export async function run(cases) {
  /** @param {Document} page */
  const describe = (page) =>
    [...page.body.querySelectorAll("*")].map((element) => {
      const tags = ["allow", "deny", "confirm", "limits"].map((name) => element.getAttribute(`data-agent-${name}`));
      const text = [...element.childNodes].map((node) => node.nodeValue ?? "").join("");
      return `${element.localName} ${JSON.stringify(tags)} ${text}`;
    });
  const results = [];
  for (const { script, body, copy } of cases) {
    const frame = document.body.appendChild(document.createElement("iframe"));
    const realm = /** @type {typeof window} */ (frame.contentWindow);
    realm.eval(script);
    realm.document.body.innerHTML = body;
    await Promise.resolve();
    results.push([describe(realm.document), describe(new DOMParser().parseFromString(copy, "text/html"))]);
    frame.remove();
  }
  return results;
}
