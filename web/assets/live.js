// Keeps a page fresh, sends its forms without losing what was typed, and gives it keys. The server makes all markup.

/** @type {EventSource | undefined} */
let stream;
/** Counts the pages asked for, so that a late answer replaces no newer one. */
let asked = 0;
let isRefreshing = false;
let isPlaying = false;
/** @type {HTMLElement | undefined} The button whose key has asked for a reason. */
let awaited;
let hasUnsentInput = false;

/** @param {Response} response */
async function parsed(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * Changes `old` into `fresh`, keeping the nodes that stay, so that focus and animations do too.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  /** @param {Node} node */
  const idOf = (node) => (node instanceof Element ? node.id : "");
  const wanted = new Set([...fresh.children].map(idOf));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const named = new Map([...old.children].filter(idOf).map((child) => [child.id, child]));
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const isAlike = place && !idOf(place) && place.nodeName === child.nodeName;
    const kept = idOf(child) ? named.get(idOf(child)) : isAlike ? place : undefined;
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? child, place);
    if (kept) morph(kept, child);
    else if (child instanceof Element && child.id) child.animate({ opacity: [0, 1] }, 600);
  }
  while (place?.nextSibling) place.nextSibling.remove();
  place?.remove();
}

/** @param {string} address */
async function refresh(address) {
  const turn = ++asked;
  const response = await fetch(address);
  const fresh = await parsed(response);
  if (turn !== asked || !response.ok || (address === location.href && isInUse())) return;
  for (const part of ["header.bar", "nav.tabs", "main"]) {
    const [old, now] = [document, fresh].map((page) => page.querySelector(part));
    if (old && now) morph(old, now);
  }
}

function isInUse() {
  return document.querySelector("main details[open], main :is(input, textarea, select):focus") || String(getSelection());
}

/** A hidden tab gives up its stream, since a browser keeps only six connections to a host. */
function listen() {
  stream?.close();
  const { live } = document.body.dataset;
  if (!live || document.hidden) return;
  let isStale = false;
  stream = new EventSource(live);
  stream.onerror = () => document.body.classList.add("offline");
  stream.onmessage = async () => {
    document.body.classList.remove("offline");
    isStale = true;
    while (isStale && !isRefreshing && document.body.dataset.live) {
      isRefreshing = true;
      isStale = Boolean(isInUse());
      await (isStale ? pause(1000) : refresh(location.href).catch(() => {}));
      isRefreshing = false;
    }
  };
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {HTMLInputElement} slider */
async function replay(slider) {
  delete document.body.dataset.live;
  listen();
  const address = new URL(location.href);
  address.searchParams.set("at", slider.value);
  await refresh(address.href);
}

/** @param {HTMLInputElement} slider */
async function play(slider) {
  isPlaying = !isPlaying;
  const end = Number(slider.max);
  if (slider.valueAsNumber >= end) slider.value = slider.min;
  while (isPlaying && slider.isConnected && slider.valueAsNumber < end) {
    slider.valueAsNumber += Math.ceil(end / 300);
    await Promise.all([replay(slider), pause(200)]);
  }
  isPlaying = false;
}

/** @param {HTMLElement} number */
function comment(number) {
  const row = number.closest("tr");
  const file = number.closest("section");
  if (!row || !file) return;
  if (!row.nextElementSibling?.matches(".aside")) {
    const aside = Object.assign(document.createElement("tr"), { className: "aside" });
    const name = `comment:${number.dataset.comment}:${file.dataset.path}`;
    const box = Object.assign(document.createElement("textarea"), { name, placeholder: "For the agent, with a return or a rejection" });
    Object.assign(aside.insertCell(), { colSpan: 3 }).append(box);
    row.after(aside);
  }
  row.nextElementSibling?.querySelector("textarea")?.focus();
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(".problem[role=alert]")?.remove();
  const body = new URLSearchParams();
  new FormData(form, event.submitter).forEach((value, name) => body.append(name, String(value)));
  const response = await fetch(form.action, { method: "POST", body }).catch(() => undefined);
  const page = response && (await parsed(response));
  form.ariaBusy = null;
  if (page && response.ok) {
    asked++;
    if (response.redirected) history.pushState(null, "", response.url);
    document.title = page.title;
    document.body = page.body;
    hasUnsentInput = false;
    scrollTo(0, 0);
    // A second tap, meant for the last card, must not decide this one.
    const buttons = [...document.querySelectorAll("button")].filter((button) => button.name === "decision");
    buttons.forEach((button) => (button.disabled = true));
    pause(1000).then(() => buttons.forEach((button) => (button.disabled = false)));
    return listen();
  }
  const unreached = { className: "problem", role: "alert", textContent: "The server cannot be reached. Try again." };
  const problem = page?.querySelector(".problem") ?? Object.assign(document.createElement("p"), unreached);
  (form.querySelector(".verdict") ?? form).prepend(problem);
  problem.scrollIntoView({ block: "nearest" });
});

addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  const slider = document.querySelector("input[type=range]");
  if ("comment" in target.dataset) comment(target);
  if ("play" in target.dataset && slider instanceof HTMLInputElement) play(slider);
  if ("copy" in target.dataset && target.previousElementSibling) {
    getSelection()?.selectAllChildren(target.previousElementSibling);
    navigator.clipboard?.writeText(target.previousElementSibling.textContent ?? "").then(() => (target.textContent = "Copied"));
  }
});

addEventListener("input", async ({ target }) => {
  hasUnsentInput ||= target instanceof Element && target.matches("form[method=post] :not([type=password])");
  if (!(target instanceof HTMLInputElement) || target.type !== "range" || isRefreshing) return;
  [isRefreshing, isPlaying] = [true, false];
  for (let shown; shown !== target.value; ) {
    shown = target.value;
    await replay(target).catch(() => {});
  }
  isRefreshing = false;
});

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing) return;
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    if (key !== "Enter" || event.shiftKey || !awaited) return;
    event.preventDefault();
    return awaited.click();
  }
  const button = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!(button instanceof HTMLElement)) return;
  event.preventDefault();
  const reason = document.querySelector(`[name="${button.dataset.needs}"]`);
  if (!(reason instanceof HTMLElement)) return button.click();
  reason.focus();
  awaited = button;
  button.classList.add("armed");
});

addEventListener("focusout", () => {
  awaited?.classList.remove("armed");
  awaited = undefined;
});

addEventListener("beforeunload", (event) => hasUnsentInput && event.preventDefault());
addEventListener("popstate", () => location.reload());
document.addEventListener("visibilitychange", listen);
document.querySelector("nav.tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
listen();
