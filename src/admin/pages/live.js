// Brings the dashboard up to date every five seconds, and leaves the reader where they were.

/** @param {Element} element */
function nameOf(element) {
  const section = element.closest("section");
  const alike = [...(section?.querySelectorAll(element.localName) ?? [])];
  return `${section?.id} ${element.localName} ${alike.indexOf(element)}`;
}

async function refresh() {
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const shown = document.querySelector("main");
  const isInUse = shown?.contains(document.querySelector(":focus-visible")) || getSelection()?.isCollapsed === false;
  if (!response.ok || !fresh || !shown || isInUse) return;

  const parts = ".tall, details";
  const before = new Map([...shown.querySelectorAll(parts)].map((part) => [nameOf(part), part]));
  const positions = new Map([...before].map(([name, part]) => [name, [part.scrollLeft, part.scrollTop]]));
  const [left, top] = [scrollX, scrollY];
  shown.replaceWith(fresh);
  for (const part of fresh.querySelectorAll(parts)) {
    const [old, position] = [before.get(nameOf(part)), positions.get(nameOf(part))];
    if (old) part.toggleAttribute("open", old.hasAttribute("open"));
    part.scrollTo(position?.[0] ?? 0, position?.[1] ?? 0);
  }
  scrollTo(left, top);
}

// A failed refresh is made up for by the next.
setInterval(() => void refresh().catch(() => undefined), 5000);
