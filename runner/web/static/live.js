// Keeps a page up to date: fetches it again, and swaps the parts that are marked data-live.
// The server says how long to wait, from what the page cost it. Nothing else needs a script.

const pauseOf = (page) => Number(page.querySelector("meta[name=pause]")?.content);
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
const LEAST_PAUSE = 1.5;
const STOPS = "a, input, summary, [tabindex]";

function swap(part, fresh) {
  if (!fresh || fresh.innerHTML === part.innerHTML) return;
  const before = [...part.querySelectorAll(STOPS)];
  const focus = before.indexOf(document.activeElement);
  const scrolls = [...part.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  const ticked = new Set(before.filter((box) => box.checked).map((box) => box.value));

  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scroll").forEach((box, at) => box.scrollTo(...(scrolls[at] ?? [0, 0])));
  part.querySelectorAll("[type=checkbox]").forEach((box) => (box.checked = ticked.has(box.value)));
  part.querySelectorAll(STOPS)[focus]?.focus({ preventScroll: true });
}

// A picture costs far more than the numbers do, so it has a pause of its own.
async function follow() {
  const lost = document.getElementById("lost");
  let page = document, pause, pictureDue = 0;
  while (pauseOf(page)) {
    const hasPicture = page.querySelector("#picture");
    if (hasPicture) pictureDue = Date.now() + 1000 * pauseOf(page);
    pause = hasPicture ? LEAST_PAUSE : pauseOf(page);
    for (page = null; !page; ) {
      await sleep(pause);
      if (document.hidden) continue;
      page = await fetchPage(Date.now() < pictureDue ? { "X-Skip": "picture" } : {});
      lost.hidden = Boolean(page);
      if (!page) pause = Math.min(2 * pause, 120);
    }
    for (const part of document.querySelectorAll("[data-live]")) {
      swap(part, page.getElementById(part.id));
    }
  }
}

async function fetchPage(headers) {
  try {
    const reply = await fetch(location.href, { headers, cache: "no-store" });
    return reply.ok && new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    return null;
  }
}

follow();
