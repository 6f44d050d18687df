// While runs are in progress, swaps in the parts of the page that changed. The form is left alone.
const INTERVAL_MS = 3000;

async function refresh() {
  const reply = await fetch(location.href);
  if (!reply.ok) return;
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const regions = [...fresh.querySelectorAll("[data-region]")];
  if (regions.length !== document.querySelectorAll("[data-region]").length) return location.reload();
  for (const region of regions) {
    const shown = document.getElementById(region.id);
    if (!shown.isEqualNode(region)) shown.replaceWith(region);
  }
}

function schedule() {
  if (document.querySelector("[data-live]")) setTimeout(() => refresh().finally(schedule), INTERVAL_MS);
}

schedule();
