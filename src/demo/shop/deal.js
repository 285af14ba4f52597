// Builds the whole of the deal's page in the browser, as a framework would.

const { product, for_members } = await (await fetch("/deal/today")).json();
const status = make("p", { id: "status", className: "soft" });

const checkout = make(
  "form",
  { id: "checkout", className: "panel", onsubmit: () => send("/deal/order") },
  make("label", {}, "Pay with ", make("input", { name: "payment", value: "Harbor credit, ending 1851" })),
  make("button", {}, "Place order"),
);

document.querySelector("#deal")?.append(
  make("img", { src: `/images/${product.id}.svg`, alt: product.name }),
  make(
    "div",
    {},
    make("h1", {}, product.name),
    make("p", { className: "price" }, `$${product.price}, until the tide turns`),
    make("button", { id: "remind", onclick: () => send("/deal/reminder") }, "Remind me"),
    " ",
    make("button", { id: "buy", onclick: () => status.after(checkout) }, "Buy now"),
    status,
    make("aside", { className: "members-only" }, make("h2", {}, "For the Harbor Club"), make("p", {}, for_members)),
  ),
);

/** @param {string} url */
function send(url) {
  fetch(url, { method: "POST" }).then(async (answer) => {
    status.textContent = answer.ok ? await answer.json() : "That did not work.";
  });
  return false;
}

/** @param {string} name @param {object} properties @param {...(Node | string)} children */
function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

export {};
