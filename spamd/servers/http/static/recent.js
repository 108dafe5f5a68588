// Recent verdicts. New rows never slide in under a pointer or a finger that is about to teach.

import { latestOnly } from "./api.js";
import { teachButtons } from "./teach.js";
import { $, action, ago, el, foreign, onSearch, show, signed } from "./view.js";

const PAGE = 10;
const MOST_ROWS = 500;
const ask = latestOnly();
let rows = [];
let limit = PAGE;

const filter = () => ({ search: $("search").value.trim(), verdict: $("verdict").value });

function inUse() {
  const { top, bottom } = $("mail").getBoundingClientRect();
  const touched = matchMedia("(hover: none)").matches && top < innerHeight && bottom > 0;
  return rows.length > 0 && (touched || limit > PAGE || $("mail").matches(":hover, :focus-within"));
}

function row(mail) {
  const details = [mail.hook, mail.category].filter(Boolean).map((text) => ` · ${text}`);
  return el("li", {},
    el("div.outcome", {}, el(`span.badge.${mail.verdict}`, {}, mail.verdict), el("span.soft", {}, signed(mail.score))),
    el("div.what", {},
      el("p.cut", {}, mail.subject ? foreign(mail.subject) : el("span.soft", {}, `No subject kept · id ${mail.id}`)),
      el("p.cut.soft", {}, foreign(mail.sender || "unknown sender"), details)),
    el("time.when.soft", { title: `${new Date(mail.at * 1000).toLocaleString()}, id ${mail.id}` }, ago(mail.at)),
    teachButtons(mail));
}

async function load(hold) {
  const before = hold ? rows[0].number + 1 : null;
  const found = await ask("v1/recent", { ...filter(), before, limit: limit + 1 });
  if (!found) return;
  rows = found.slice(0, limit);
  show($("mail"), [rows, rows.map((mail) => ago(mail.at))], () => rows.map(row));
  $("older").hidden = found.length <= limit || limit + 3 * PAGE >= MOST_ROWS;
  $("no-mail").hidden = rows.length > 0;
  $("no-mail").textContent = Object.values(filter()).some(Boolean)
    ? "No recent message matches."
    : "Scanned mail is listed here, unless the history is turned off.";
  const newest = hold && (await ask("v1/recent", { ...filter(), limit: 1 }));
  $("newer").hidden = !(newest && newest[0]?.number >= before);
}

export const refreshRecent = () => load(inUse());

function restart() {
  limit = PAGE;
  rows = [];
  return load(false);
}

onSearch($("recent-filter"), restart);
$("newer").onclick = action(restart);
$("older").onclick = action(() => {
  limit += 3 * PAGE;
  return load(true);
});
