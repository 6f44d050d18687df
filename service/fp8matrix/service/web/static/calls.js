// A form with `data-call="METHOD PATH"` is sent to the API as JSON.
import { sessions } from "./live.js";

const notice = document.getElementById("notice");

function body(form) {
  const filled = [...form.elements].filter((field) => field.name && field.value.trim());
  const value = (field) =>
    "list" in field.dataset ? field.value.split(",").map((part) => part.trim()).filter(Boolean) : field.value;
  return filled.length ? JSON.stringify(Object.fromEntries(filled.map((field) => [field.name, value(field)]))) : null;
}

function whereFrom() {
  const next = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  return next?.origin === location.origin ? next.href : "/";
}

// Shows a message with its `names` as code, and a field of the request by its label.
function tell(form, message) {
  const label = (name) => form.elements[name]?.labels?.[0]?.firstChild.textContent.trim() ?? name;
  const parts = message.replace(/\bbody\.(\w+)[\w.]*:/g, (_, name) => `${label(name)}:`).split(/`([^`\n]+)`/);
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  notice.replaceChildren(...parts.map((part, place) => (place % 2 ? code(part) : part)));
}

// It stays set after a success, until the next page comes, so that nothing is asked for twice.
let isCalling = false;
addEventListener("pageshow", () => (isCalling = false));

export async function call(form) {
  if (isCalling || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const [method, path] = form.dataset.call.split(" ");
  const token = form.querySelector("[data-token]")?.value.trim();
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  isCalling = true;
  notice.textContent = "";
  const reply = await fetch(path, { method, headers, body: body(form) }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (!reply?.ok) {
    isCalling = false;
    const failure = reply ? `The service answered ${reply.status}.` : "The service did not answer. Try again.";
    return tell(form, answer?.error?.message ?? failure);
  }
  if (path.endsWith("/session")) sessions.postMessage(method);
  if (form.dataset.opens) location.assign(form.dataset.opens + answer.id);
  else if ("returns" in form.dataset) location.assign(whereFrom());
  else location.reload();
}
