// The question box, which is on every page, and the Ask page's pickers.
const BOX = "input[name=q][type=search]";
const LONGEST_IN_URL = 2000; // Encoded. Proxies refuse a request line of 8 KB.
const LONGEST_TEXT = 200000; // The service reads no more of a text than this, from its end.
const MOST_SUGGESTIONS = 8;

let words;

for (const box of document.querySelectorAll(BOX)) {
  const list = Object.assign(document.createElement("datalist"), { id: `words-${box.form.className}` });
  box.form.append(list);
  box.setAttribute("list", list.id);
  box.autocomplete = "off";
}

// A list offers whole values, so each suggestion repeats what stands before the last word.
async function complete(box) {
  words ??= fetch("/api/v1/ask/words").then((reply) => (reply.ok ? reply.json() : []), () => []);
  const known = await words;
  const typed = box.value.slice(-40).match(/[\w.-]*$/)[0].toLowerCase();
  const before = box.value.slice(0, box.value.length - typed.length);
  const fitting = typed && box.value.length < 300 ? known.filter((word) => word.toLowerCase().startsWith(typed)) : [];
  const values = fitting.slice(0, MOST_SUGGESTIONS).map((word) => before + word);
  box.list.replaceChildren(...values.map((value) => new Option("", value)));
}

// A traceback does not fit a URL, so the service first says which part of it matters.
async function shorten(box) {
  const q = box.value.slice(-LONGEST_TEXT).toWellFormed();
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ q }) };
  const reply = await fetch("/api/v1/ask", request).catch(() => null);
  if (reply?.ok) location.assign(`/ask?${new URLSearchParams({ q: (await reply.json()).excerpt || q })}`);
  else document.getElementById("notice").textContent = "The service did not take the text. Try again.";
}

function summarise(picker) {
  const summary = picker.querySelector("summary b");
  const labels = [...picker.querySelectorAll(":checked + span")].map((each) => each.textContent);
  summary.textContent = labels.join(", ") || summary.dataset.ifEmpty;
  summary.classList.toggle("quiet", !labels.length);
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(BOX)) complete(target);
  else if (target.closest(".picker")) summarise(target.closest(".picker"));
});

document.addEventListener("submit", (event) => {
  const box = event.target.querySelector(BOX);
  if (!box || new URLSearchParams({ q: box.value }).toString().length <= LONGEST_IN_URL) return;
  event.preventDefault();
  shorten(box);
});

// A long list opens at what is ticked.
document.addEventListener("toggle", ({ target }) => {
  const ticked = target.matches(".picker[open]") && target.querySelector(":checked");
  if (ticked) target.querySelector(".options").scrollTop = ticked.offsetTop - 120;
}, true);

for (const leaving of ["click", "focusin"]) {
  document.addEventListener(leaving, ({ target }) => {
    const open = document.querySelector(".picker[open]");
    if (open && !open.contains(target)) open.open = false;
  });
}

document.addEventListener("keydown", ({ key }) => {
  const open = key === "Escape" && document.querySelector(".picker[open]");
  if (!open) return;
  open.open = false;
  open.querySelector("summary").focus();
});

// After Back the form is reset, and what the pickers say must follow.
document.addEventListener("reset", ({ target }) => setTimeout(() => target.querySelectorAll(".picker").forEach(summarise)));
