// Teaching and taking back. Each change is announced, so that every panel shows it at once.

import { post } from "./api.js";
import { action, el, plural, toast } from "./view.js";

export const changed = () => document.dispatchEvent(new Event("lessons"));

export async function forget(selection) {
  const { forgotten } = await post("v1/forget", selection);
  toast(`Took back ${plural(forgotten, "lesson")}.`);
  changed();
}

async function teach(label, id, message) {
  const { outcome } = await post("v1/learn", message ? { label } : { label, id }, message);
  const said = { moved: `Moved to ${label}.`, known: `Already known as ${label}.` };
  // After a move, forgetting would not bring the old label back; the other button does.
  const undo = outcome === "learned" && (() => forget({ id, by: "admin", model: "site" }));
  toast(said[outcome] ?? `Learned as ${label}.`, undo);
  changed();
}

/** "This is spam" and "This is ham", for a scanned message by its id or for one in hand. */
export function teachButtons({ id, number, label: taught, teachable = true }, message) {
  const button = (label) =>
    el(
      `button.${label}`,
      {
        key: `${number} ${label}`,
        ariaPressed: String(taught === label),
        disabled: !teachable,
        title: teachable ? "" : "Its tokens are no longer kept. Teach the message itself under Explain.",
        onclick: action(() => teach(label, id, message)),
      },
      taught === label ? `✓ Taught ${label}` : `This is ${label}`,
    );
  return el("div.teach", {}, button("spam"), button("ham"));
}
