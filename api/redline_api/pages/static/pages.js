const LIVE_MS = 1500;
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

// Asks again for as long as the server says that it is busy. Null while the server is away.
async function fetchPatiently(address) {
  for (;;) {
    const response = await fetch(address).catch(() => null);
    const seconds = response?.status === 503 && Number(response.headers.get("Retry-After"));
    if (!seconds) return response;
    await sleep(1000 * seconds * (1 + Math.random() / 2));
  }
}

// A browser does not say why a picture failed, so we ask for it ourselves. One that fails again is left.
const retried = new WeakSet();
async function retryPicture(picture) {
  if (retried.has(picture)) return;
  retried.add(picture);
  if ((await fetchPatiently(picture.src))?.ok) picture.src = picture.src;
}

async function fetchText(address) {
  const response = await fetchPatiently(address);
  if (response?.redirected) location.reload();
  return response?.ok && !response.redirected ? response.text() : null;
}

// Replaces a part of the page, keeping the keyboard's place and each table's scroll.
function swap(old, fresh) {
  const controls = (root) => [...root.querySelectorAll("a, button, .scroll, summary")];
  const before = controls(old);
  const focused = before.indexOf(document.activeElement);
  const scrolls = before.map((each) => each.scrollLeft);
  old.replaceWith(fresh);
  controls(fresh).forEach((each, index) => (each.scrollLeft = scrolls[index] ?? 0));
  controls(fresh)[focused]?.focus({ preventScroll: true });
}

async function keepLive() {
  while (document.querySelector("[data-live]")) {
    await sleep(LIVE_MS);
    const text = document.hidden ? null : await fetchText(location.href);
    if (!text) continue;
    const latest = new DOMParser().parseFromString(text, "text/html");
    for (const old of document.querySelectorAll("[data-live]")) {
      const fresh = latest.getElementById(old.id);
      if (fresh && !fresh.isEqualNode(old)) swap(old, fresh);
    }
  }
}

// Each part has one request under way at most, and then asks for wherever the slider has got to.
function follow(slider, part) {
  let busy = false;
  const update = async () => {
    if (busy) return;
    busy = true;
    while (part.dataset.step !== slider.value) {
      const step = slider.value;
      const text = await fetchText(`${location.pathname}/${part.dataset.part}?step=${step}`);
      if (text === null) break;
      const fresh = document.createElement("div");
      fresh.innerHTML = text;
      await fresh.querySelector("img")?.decode().catch(() => retryPicture(fresh.querySelector("img")));
      part.replaceChildren(...fresh.childNodes);
      part.dataset.step = step;
      const place = part.querySelector("[data-x]")?.dataset;
      if (place) document.getElementById("car").setAttribute("transform", `translate(${place.x} ${place.y})`);
    }
    busy = false;
  };
  slider.addEventListener("input", update);
  update();
}

function setUpReplay(slider, button) {
  document.querySelectorAll("[data-part]").forEach((part) => follow(slider, part));
  let timer = null;
  const toggle = () => {
    timer = timer ? clearInterval(timer) : setInterval(tick, Number(button.dataset.pause));
    button.textContent = timer ? "Pause" : "Play";
  };
  const tick = () => {
    slider.stepUp();
    slider.dispatchEvent(new Event("input"));
    if (slider.value === slider.max) toggle();
  };
  button.addEventListener("click", toggle);
}

document.addEventListener("click", (event) => {
  const question = event.target.dataset?.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.addEventListener("error", (event) => event.target.matches?.("img") && retryPicture(event.target), true);
for (const picture of document.images) if (picture.complete && !picture.naturalWidth) retryPicture(picture);
if (document.getElementById("step")) setUpReplay(document.getElementById("step"), document.getElementById("play"));
keepLive();
