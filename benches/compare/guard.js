// Builds a page of 10,000 elements in a fresh frame, with and without the guard, and prints the best times.

const CARDS = 1000;
const ROUNDS = 21;

/** Ten elements. One card in twenty has text to withhold, and each has a link and a button to tag. @param {Document} page @param {number} number */
function card(page, number) {
  /** @param {string} name @param {string} className @param {...(Node | string)} children */
  const make = (name, className, ...children) => {
    const element = page.createElement(name);
    element.className = className;
    element.append(...children);
    return element;
  };
  const link = make("a", "more", "Read more");
  link.setAttribute("href", `/section-${number % 10}/item-${number}`);
  return make(
    "article",
    "card",
    make("header", "top", make("h2", "name", `Item ${number}`), make("span", "price", `$${number}`)),
    make("div", number % 20 ? "text" : `paid-${(number / 20) % 10}`, make("p", "", "A few words about ", make("em", "", "this item"))),
    make("footer", "actions", link, make("button", `buy-${number % 10}`, "Buy")),
  );
}

/** @type {Record<string, (page: Document) => Promise<void> | void>} */
const WAYS = {
  "as one tree": (page) => {
    const list = page.createElement("main");
    for (let number = 0; number < CARDS; number++) list.append(card(page, number));
    page.body.append(list);
  },
  "card by card": (page) => {
    for (let number = 0; number < CARDS; number++) page.body.append(card(page, number));
  },
  "in 20 steps, each laid out": async (page) => {
    for (let number = 0; number < CARDS; number++) {
      page.body.append(card(page, number));
      if (number % 50 === 49) await layOut(page);
    }
  },
};

/** Lets observers run first, as they do before a frame is painted. @param {Document} page */
async function layOut(page) {
  await Promise.resolve();
  page.body.getBoundingClientRect();
}

/** @param {(typeof WAYS)[string]} build @param {string} script */
async function time(build, script) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.width = "1200";
  const realm = /** @type {typeof window} */ (frame.contentWindow);
  realm.eval(script);
  const start = performance.now();
  await build(realm.document);
  await layOut(realm.document);
  const took = performance.now() - start;
  const tagged = realm.document.querySelectorAll("[data-agent-deny]").length;
  if (tagged < (script ? 2 * CARDS : 0)) throw new Error(`only ${tagged} elements were tagged`);
  frame.remove();
  return took;
}

/** @param {string} guard */
export async function run(guard) {
  for (const [name, build] of Object.entries(WAYS)) {
    const [plain, guarded] = /** @type {number[][]} */ ([[], []]);
    for (let round = 0; round < ROUNDS; round++) {
      plain.push(await time(build, ""));
      guarded.push(await time(build, guard));
    }
    const [before, after] = [Math.min(...plain), Math.min(...guarded)];
    const added = (100 * (after / before - 1)).toFixed(1);
    document.body.append(`\n| ${name} | ${before.toFixed(1)} | ${after.toFixed(1)} | ${added}% |\n`);
  }
}
