// Every page reads without this. It adds the buttons, live updates and the keyboard.
import "./ask.js";
import { call } from "./calls.js";
import { follow } from "./live.js";
import { move, rove } from "./tiles.js";

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.call) return;
  event.preventDefault();
  call(event.target);
});

// The second click of a double click can land on the next page, where another button has the first one's place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("[data-call] button")) event.preventDefault();
});

// After Back, a form says what the page shows, and not what was last typed into it.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of document.querySelectorAll("form[action]")) form.reset();
});

// A filter's URL is meant to be shared, so it leaves out the fields that are empty.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Plain HTTP has no clipboard.
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    document.querySelector("input[name=q]")?.select();
  } else if (event.target.matches("a.tile")) {
    move(event);
  }
});

follow(rove);
rove(document);
