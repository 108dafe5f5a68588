// A pasted or dropped message, with its words coloured by their evidence.

import { post } from "./api.js";
import { teachButtons } from "./teach.js";
import { $, action, el, percent, plural, signed } from "./view.js";
import { bothSides, side } from "./words.js";

const MOST_CHARACTERS = 20_000;
// Words are cut as the tokenizer cuts them: a sign, or a letter of an unspaced script, stands alone.
const UNSPACED = /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Thai}\p{sc=Lao}\p{sc=Mymr}\p{sc=Khmr}]/u;
const WORD = new RegExp(String.raw`((?:(?!${UNSPACED.source})[\p{L}\p{N}\p{M}\p{Cf}])+|\S)`, "u");
const REASONS = {
  gtube: "It holds the GTUBE test string.",
  pass_senders: "Its sender is in actions.pass_senders.",
  flag_senders: "Its sender is in actions.flag_senders.",
};
let message = null;

const fold = (word) => word.normalize("NFKC").toLowerCase().replace(/\p{Cf}/gu, "");

/** The text, each word marked with its own weight and half that of the pairs it is in. */
function coloured(text, tokens) {
  const weights = new Map(tokens.filter(({ field }) => field === "text").map((token) => [token.text, token.weight]));
  const pieces = text.slice(0, MOST_CHARACTERS).replace(/\n\s*\n/g, "\n\n").trim().split(WORD);
  const words = pieces.map(fold);
  // `split` leaves the words at the odd places. A pair in an unspaced script has no space.
  const pair = (first, second) => {
    if (!first || !second) return 0;
    return weights.get(first + (UNSPACED.test(first) && UNSPACED.test(second) ? "" : " ") + second) ?? 0;
  };
  const evidence = words.map((word, at) =>
    at % 2 ? (weights.get(word) ?? 0) + (pair(words[at - 2], word) + pair(word, words[at + 2])) / 2 : 0);
  const most = Math.max(...evidence.map(Math.abs));
  return pieces.map((piece, at) => {
    const weight = evidence[at];
    if (Math.abs(weight) <= most / 30) return piece;
    const style = { "--strength": `${8 + 47 * Math.sqrt(Math.abs(weight) / most)}%` };
    return el(`mark.${side(weight)}`, { style, title: signed(weight, 3) }, piece);
  });
}

function render({ verdict, tokens, unseen, text }) {
  const facts = [
    `${percent(Math.min(Math.max(verdict.probability, 0.01), 0.99))} likely spam`,
    verdict.category && `category ${verdict.category}`,
    `${plural(tokens.length, "token")} known, ${unseen} new`,
    REASONS[verdict.reason],
  ];
  if (verdict.probability > 0.99) facts[0] = `over ${facts[0]}`;
  if (verdict.probability < 0.01) facts[0] = `under ${facts[0]}`;
  const reading = text.trim() ? [...coloured(text, tokens), text.length > MOST_CHARACTERS && " …"] : "No text.";
  $("explanation").replaceChildren(
    el("div.summary", {},
      el(`span.badge.${verdict.verdict}`, {}, verdict.verdict),
      el("strong", {}, `${signed(verdict.score)} points`),
      el("span.soft", {}, facts.filter(Boolean).join(" · ")),
      teachButtons(verdict, message)),
    el("div.evidence", {},
      el("div", {}, el("h3", {}, "What a reader sees"), el("div.reading", { tabIndex: 0, dir: "auto" }, reading)),
      el("div", {}, el("h3", {}, "Weightiest evidence"), bothSides(tokens, 8))));
}

export async function refreshExplanation() {
  const asked = message;
  const answer = asked && (await post("v1/explain", {}, asked));
  if (!asked || asked !== message) return;
  const focused = $("explanation").contains(document.activeElement) && document.activeElement.key;
  render(answer);
  if (focused) [...$("explanation").querySelectorAll("button")].find(({ key }) => key === focused)?.focus();
}

function explain(next, name = "") {
  message = next;
  $("file-name").textContent = name;
  $("explanation").replaceChildren();
  return refreshExplanation();
}

// A file goes as its own bytes, so that its character sets and its identity stay as they are.
function explainFile(file) {
  $("message").value = "";
  return explain(file, file.name);
}

const explainText = action(() => {
  const text = $("message").value.trimStart();
  if (!text && message instanceof File) return refreshExplanation();
  if (!text) throw new Error("Paste a message or choose a file first.");
  // Text without headers is a body.
  return explain(/^(From |[\w-]+:.*\n)/.test(text) ? text : `\n${text}`);
});

$("explain-form").onsubmit = explainText;
$("message").oninput = (event) => event.inputType === "insertFromPaste" && explainText();
$("choose").onclick = () => $("file").click();
$("file").onchange = action(async () => {
  const [file] = $("file").files;
  $("file").value = "";
  if (file) await explainFile(file);
});

// The whole page takes a drop, or a near miss would make the browser leave it for the file.
const carriesFile = (event) => event.dataTransfer.types.includes("Files") && !$("dashboard").hidden;
document.ondragover = (event) => {
  if (!carriesFile(event)) return;
  event.preventDefault();
  $("explain").classList.add("dropping");
};
document.ondragleave = () => $("explain").classList.remove("dropping");
document.ondrop = action(async (event) => {
  if (!carriesFile(event)) return;
  event.preventDefault();
  $("explain").classList.remove("dropping");
  await explainFile(event.dataTransfer.files[0]);
  $("explain").scrollIntoView();
});
