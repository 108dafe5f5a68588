// Building and formatting. Strings only ever become text nodes, so nothing from mail is markup.

const TOAST_MS = 8000;
const TYPING_MS = 200;

export const $ = (id) => document.getElementById(id);

/** `el("p.soft", {title}, "text", child)`. Empty children are skipped. */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** Text from mail, isolated so that right-to-left marks cannot reorder what surrounds it. */
export const foreign = (text) => el("bdi", { title: text }, text);

const shown = new WeakMap();

/** Rebuild a node only when its data has changed, and keep the keyboard's place in it. */
export function show(node, data, build) {
  const state = JSON.stringify(data);
  if (shown.get(node) === state) return;
  shown.set(node, state);
  const stops = () => [...node.querySelectorAll("button, [tabindex]")];
  const focused = stops().find((stop) => stop === document.activeElement);
  node.replaceChildren(...[build()].flat().filter(Boolean));
  // By key, not by position: the next key press must not land on another message's button.
  if (focused) stops().find((stop) => stop.key === focused.key)?.focus({ preventScroll: true });
}

export const number = (value) => value.toLocaleString("en");
export const compact = (value) => value.toLocaleString("en", { notation: "compact" });
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const signed = (value, digits = 1) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const percent = (share) =>
  share === null ? "–" : share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
export const now = () => Date.now() / 1000;

export function ago(time) {
  const seconds = now() - time;
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86_400)} days ago`;
}

let toastTimer;

export function toast(text, undo) {
  $("toast").replaceChildren(el("span", {}, text));
  if (undo) $("toast").append(el("button", { onclick: action(undo) }, "Undo"));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), TOAST_MS);
}

/** An event handler whose failure is told to the user. */
export const action = (work) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await work(event);
  } catch (error) {
    toast(error.message);
  }
};

/** Run a search as the user types, and at once on Enter. */
export function onSearch(form, search) {
  let timer;
  form.onsubmit = action(search);
  form.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(action(search), TYPING_MS);
  };
}
