// Keeps a page up to date: fetches it again, and swaps the parts that are marked data-live.
// The server says how long to wait, from what the page cost it. Nothing else needs a script.

const pauseOf = (page) => Number(page.querySelector("meta[name=pause]")?.content);
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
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

async function follow() {
  const lost = document.getElementById("lost");
  for (let pause = pauseOf(document); pause; ) {
    await sleep(pause);
    if (document.hidden) continue;
    try {
      const reply = await fetch(location.href);
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      lost.hidden = reply.ok;
      if (!reply.ok) {
        pause *= 2;
        continue;
      }
      for (const part of document.querySelectorAll("[data-live]")) {
        swap(part, page.getElementById(part.id));
      }
      pause = pauseOf(page);
    } catch {
      lost.hidden = false;
    }
  }
}

follow();
