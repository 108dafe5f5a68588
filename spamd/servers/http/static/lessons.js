// Who taught what, with undo and approval.

import { get, post } from "./api.js";
import { changed, forget } from "./teach.js";
import { $, action, ago, el, foreign, now, number, plural, show, toast } from "./view.js";

const LATEST = 5;
const MOST_TEACHERS = 200;
let undoing = null;

async function countUndo(by) {
  const span = Number($("undo-span").value);
  const selection = (undoing = { by, since: span ? now() - span : null });
  Object.assign($("undo-confirm"), { disabled: true, textContent: "Counting…" });
  const { forgotten } = await post("v1/forget", { ...selection, dry_run: true });
  if (selection !== undoing) return;
  Object.assign($("undo-confirm"), { disabled: !forgotten, textContent: `Take back ${plural(forgotten, "lesson")}` });
}

function askUndo(by) {
  $("undo-title").replaceChildren("Take back lessons by ", foreign(by));
  $("undo-span").selectedIndex = 0;
  $("undo").showModal();
  return countUndo(by);
}

async function approve(by) {
  const { approved } = await post("v1/approve", { by });
  toast(`Approved ${plural(approved, "lesson")}.`);
  changed();
}

function teacherRow({ teacher, spam, ham, categories, waiting, last }) {
  const counts = [`${number(spam)} spam`, `${number(ham)} ham`, categories && `${number(categories)} in categories`];
  const button = (text, work) =>
    el("button", { key: text + teacher, ariaLabel: `${text} lessons by ${teacher}`, onclick: action(() => work(teacher)) }, text);
  return el("li", {},
    el("div.what", {},
      el("p.cut", {}, foreign(teacher)),
      el("p.soft", {}, [...counts, ago(last)].filter(Boolean).join(" · "),
        waiting && el("span.warn", {}, ` · ${number(waiting)} waiting`))),
    waiting && button("Approve", approve),
    button("Undo…", askUndo));
}

function lessonRow({ id, at, teacher, label, model, waiting }) {
  const where = model.startsWith("user:") ? { user: model.slice("user:".length) } : { model };
  const undo = action(() => forget({ id, by: teacher, ...where }));
  return el("li", {},
    el(`span.badge.cut.${model === "categories" ? "idle" : label}`, {}, label),
    el("div.what", {},
      el("p.cut", {}, foreign(teacher)),
      el("p.soft", {}, `${id.slice(0, 8)} · ${ago(at)}`, waiting && el("span.warn", {}, " · waiting"))),
    el("button.plain", { key: id + teacher + model, ariaLabel: `Undo ${label} lesson ${id}`, onclick: undo }, "Undo"));
}

export async function refreshLessons() {
  const [all, latest] = await Promise.all([get("v1/teachers"), get("v1/lessons", { limit: LATEST })]);
  const teachers = all.sort((a, b) => b.waiting - a.waiting || b.last - a.last).slice(0, MOST_TEACHERS);
  show($("teachers"), [teachers, teachers.map(({ last }) => ago(last))], () =>
    teachers.length ? teachers.map(teacherRow) : el("li.empty", {}, "Nobody has taught it yet."));
  $("latest-title").hidden = !latest.length;
  show($("latest"), [latest, latest.map(({ at }) => ago(at))], () => latest.map(lessonRow));
}

$("undo-span").onchange = action(() => countUndo(undoing.by));
$("undo-cancel").onclick = () => $("undo").close();
$("undo-form").onsubmit = action(() => {
  $("undo").close();
  return forget(undoing);
});
