// When the service's fingerprint differs from the page's, swaps in the regions that changed.
// A page that was made for a token which the browser no longer has, or which was revoked, is loaded anew.
const STREAM = "/api/v1/events?wait_s=300";
const RETRY_MS = 15000;

// Tells the other tabs of a sign-in or a sign-out, since their streams keep the cookie that they began with.
export const sessions = new BroadcastChannel("sessions");

const viewerOf = (page) => page.body.dataset.viewer ?? "";
const regionsOf = (page) => new Map([...page.querySelectorAll("[data-region]")].map((each) => [each.id, each]));
const served = new Map([...regionsOf(document)].map(([id, region]) => [id, region.innerHTML]));

function swap(shown, fresh) {
  const focused = shown.contains(document.activeElement) && document.activeElement;
  const scrolled = [...shown.querySelectorAll(".scroller")].map((each) => each.scrollLeft);
  for (const details of shown.querySelectorAll("details[id][open]")) {
    fresh.querySelector(`#${details.id}`)?.setAttribute("open", "");
  }
  for (const field of shown.querySelectorAll("input:not([type=hidden]), select")) {
    const same = fresh.querySelector(`[name="${field.name}"]`);
    if (same) same.value = field.value;
    if (same?.selectedIndex < 0) same.selectedIndex = 0;
  }
  shown.replaceWith(fresh);
  fresh.querySelectorAll(".scroller").forEach((each, place) => (each.scrollLeft = scrolled[place] ?? 0));
  const name = (element) => element.getAttribute("href") ?? element.getAttribute("name") ?? element.ariaLabel ?? element.textContent;
  const twin = focused && [...fresh.querySelectorAll(focused.tagName)].find((each) => name(each) === name(focused));
  if (twin) twin.focus({ preventScroll: true });
}

async function refresh(onSwap) {
  const reply = await fetch(location.href);
  if (reply.status >= 429) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const regions = regionsOf(page);
  // One that has become private, or is gone, has other regions.
  const isAlike = viewerOf(page) === viewerOf(document) && [...regions.keys()].join() === [...served.keys()].join();
  if (!isAlike) return location.reload();
  for (const [id, fresh] of regions) {
    if (served.get(id) === fresh.innerHTML) continue;
    served.set(id, fresh.innerHTML);
    swap(document.getElementById(id), fresh);
    onSwap(fresh);
  }
  document.getElementById("fingerprint")?.replaceWith(page.getElementById("fingerprint"));
}

export function follow(onSwap) {
  if (!document.getElementById("fingerprint") && !viewerOf(document)) return;
  let source;
  let pending = Promise.resolve();
  const inTurn = (step) => (pending = pending.then(step).catch(() => {}));
  const look = () => inTurn(() => refresh(onSwap));

  async function check(fingerprint) {
    const topics = Object.entries({ ...document.getElementById("fingerprint")?.dataset, viewer: viewerOf(document) });
    if (topics.some(([topic, digest]) => fingerprint[topic] !== digest)) await refresh(onSwap);
  }

  // A hidden tab gives its stream up, since a browser has only six connections to a host.
  function connect() {
    source?.close();
    if (document.hidden) return;
    const own = (source = new EventSource(STREAM));
    own.onmessage = ({ data }) => inTurn(() => check(JSON.parse(data)));
    own.onerror = () => {
      if (own.readyState !== EventSource.CLOSED) return;
      look(); // With no stream to be had, it looks at each try.
      setTimeout(connect, RETRY_MS);
    };
  }

  sessions.onmessage = look;
  document.addEventListener("visibilitychange", connect);
  connect();
}
