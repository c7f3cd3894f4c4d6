// Keeps the page current and sends its forms. The server draws everything.

const PAUSE = 2000;
const PATIENCE = 45000;

const $ = (id) => document.getElementById(id);

// The token is kept in localStorage, which belongs to this port alone, and never in a cookie, which does not.
const kept = (area) => {
  try {
    return window[area];
  } catch {
    return {};
  }
};
const [lasting, passing] = [kept("localStorage"), kept("sessionStorage")];

// Live updates

let tag = null;
let timer = null;
let request = null;
let currentAt = new Date();

const pause = () => Number(document.querySelector("[data-pause]")?.dataset.pause ?? PAUSE);

/** Asks for this page again, and keeps asking while it is in view. */
async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const own = (request = new AbortController());
  const overdue = setTimeout(() => own.abort(), PATIENCE);
  const began = performance.now();
  try {
    const response = await fetch(location.href, { headers: tag ? { "If-None-Match": tag } : {}, signal: own.signal });
    if (response.status !== 304) {
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      show(fresh.getElementById("page"));
      document.title = fresh.title;
      tag = response.headers.get("ETag");
    }
    currentAt = new Date();
    setOffline(false);
  } catch {
    if (own === request) setOffline(true);
  } finally {
    clearTimeout(overdue);
  }
  if (own === request && !document.hidden) {
    // A page that is slow to make is asked for less often.
    timer = setTimeout(refresh, pause() + Math.min(5 * (performance.now() - began), 15000));
  }
}

function setOffline(offline) {
  const time = currentAt.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  $("offline").textContent = offline ? `weir does not answer. This page is from ${time}.` : "";
  $("offline").hidden = !offline;
  document.body.classList.toggle("offline", offline);
}

function show(page) {
  const log = $("transcript");
  const follows = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  // A page whose subject has gone must not take a half-written note with it.
  const draft = $("note")?.value;
  if (draft) passing[location.pathname] = draft;
  morph($("page"), page);
  if (follows) followTranscript();
  restoreDraft();
}

function followTranscript() {
  $("transcript")?.scrollTo(0, $("transcript").scrollHeight);
}

function restoreDraft() {
  const [note, draft] = [$("note"), passing[location.pathname]];
  if (!note || !draft) return;
  note.value ||= draft;
  delete passing[location.pathname];
}

/** Makes `old` like `fresh` by changing as little as it can, so that focus, scrolling and typed text stay. */
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.asLoaded !== undefined) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    // These are set in the browser, and the server knows nothing of them.
    if (name === "open" || name === "aria-busy") continue;
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const inPlace = next && !next.id && next.nodeName === child.nodeName ? next : null;
    const match = child.id ? named.get(child.id) : inPlace;
    // Moving a node would take the focus from it, so what is in its way moves instead.
    while (match?.contains(document.activeElement) && next !== match) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
  while (next) {
    const passed = next;
    next = next.nextSibling;
    passed.remove();
  }
}

// The token

function post(path, body, token = lasting.token) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  return fetch(path, { method: "POST", headers, body });
}

/** Keeps the token if the server takes it. `text` is the token, or the whole link. */
async function unlock(text) {
  const token = text.trim().split("#token=").pop();
  const body = new URLSearchParams({ cookie: Boolean($("locked")) });
  const response = await post("/unlock", body, token).catch(() => null);
  if (!response?.ok) return false;
  lasting.token = token;
  if ($("locked")) await refresh();
  return true;
}

/** Resolves to whether the person gave the right token. */
function askForToken() {
  const dialog = $("unlock");
  const form = dialog.querySelector("form");
  form.reset();
  $("unlock-error").textContent = "";
  dialog.returnValue = "";
  dialog.showModal();
  form.onsubmit = async (event) => {
    if (event.submitter?.value === "cancel") return;
    event.preventDefault();
    if (await unlock(form.elements.token.value)) dialog.close("unlocked");
    else $("unlock-error").textContent = "That is not this dashboard's token.";
  };
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "unlocked")));
}

async function takeTokenFromLink() {
  const link = location.hash;
  if (link.startsWith("#token=")) {
    history.replaceState(null, "", location.pathname + location.search);
    if (!(await unlock(link))) toast({ message: "The token in that link is not this dashboard's.", wary: true });
  } else if ($("locked") && lasting.token) {
    await unlock(lasting.token);
  }
}

// Actions

let toastTimer = null;

function toast({ message, wary }) {
  $("toast").textContent = message;
  $("toast").className = wary ? "shown wary" : "shown";
  clearTimeout(toastTimer);
  // Bad news stays until it is dismissed.
  if (!wary) toastTimer = setTimeout(dismissToast, 6000);
}

function dismissToast() {
  $("toast").className = "";
  $("toast").textContent = "";
}

async function act(form) {
  // Taken now, since an update may change the form while the person is asked for the token.
  const [path, body] = [form.action, new URLSearchParams(form.dataset.fields)];
  for (const [name, value] of new FormData(form)) body.set(name, value);
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.setAttribute("aria-busy", "true");
  try {
    let response = await post(path, body);
    if (response.status === 401) {
      if (!(await askForToken())) return;
      response = await post(path, body);
    }
    const isJson = response.headers.get("Content-Type")?.includes("json");
    const done = isJson ? await response.json() : { message: await response.text() };
    done.wary ||= !response.ok;
    if (done.go) {
      passing.toast = JSON.stringify(done);
      location.assign(done.go);
    } else {
      toast(done);
      await refresh();
    }
  } catch {
    toast({ message: "weir did not answer. Look whether it was done before you try again.", wary: true });
  } finally {
    form.removeAttribute("aria-busy");
  }
}

/** Shows what the filter selects, without leaving the page. */
function applyFilter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  history.replaceState(null, "", location.pathname + (query && `?${query}`));
  refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "dialog") return;
  event.preventDefault();
  if (form.id === "filter") applyFilter(form);
  else act(form);
});

let typing = null;
document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "filter") return;
  clearTimeout(typing);
  typing = setTimeout(() => applyFilter(target.form), 150);
});

document.addEventListener("click", ({ target }) => {
  if (target.id === "ask-token") askForToken();
  if (target.id === "toast") dismissToast();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") dismissToast();
  if (event.key === "/" && $("search") && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    $("search").focus();
  }
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
window.addEventListener("hashchange", takeTokenFromLink);

if (passing.toast) {
  toast(JSON.parse(passing.toast));
  delete passing.toast;
}
followTranscript();
timer = setTimeout(refresh, pause());
takeTokenFromLink();
