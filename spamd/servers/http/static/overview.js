// The three answers: is it working, is it trained, is it right? And what to do if not.

import { $, ago, compact, el, now, number, percent, plural, show, sum } from "./view.js";

const DAY = 86_400;
const FALSE_POSITIVE_LIMIT = 0.005;
const MISS_LIMIT = 0.1;

const lastDay = (stats) => stats.hours.filter((hour) => hour.start > now() - DAY);

function fault(health) {
  if (health.database !== "ok") return "The model cannot be read, so mail passes unscored. Run spamd doctor.";
  if (!health.writer) return "The process that stores lessons is down. See the daemon's log.";
  return `${health.workers} of ${plural(health.workers_wanted, "worker")} alive. See the daemon's log.`;
}

function workingState(stats, health) {
  if (!health.ok) return ["bad", "Needs attention", fault(health)];
  if (!stats) return ["bad", "No figures", "The statistics cannot be read."];
  if (stats.cluster?.error) return ["warn", "Not sharing lessons", stats.cluster.error];
  const unscored = sum(lastDay(stats).map((hour) => hour.scanned.unscored ?? 0));
  if (unscored) {
    return ["warn", "Mail went unscored", `${plural(unscored, "message")} in the last day. See the daemon's log.`];
  }
  const workers = `${plural(health.workers, "worker")} running`;
  if (!stats.last_scanned) return ["idle", "Waiting for mail", `${workers}; no message has come yet.`];
  const detail = `${workers}; last message ${ago(stats.last_scanned)}.`;
  return now() - stats.last_scanned > DAY ? ["warn", "No mail lately", detail] : ["good", "Filtering", detail];
}

function workingFigures(stats) {
  const [busiest] = Object.values(stats.latency).sort((a, b) => b.count - a.count);
  return {
    "Last 24 h": number(sum(lastDay(stats).flatMap((hour) => Object.values(hour.scanned)))),
    "Median scan": busiest?.count ? `${Number((busiest.median * 1000).toPrecision(2))} ms` : "–",
    "Relay failures": number(stats.relay_failures),
  };
}

function trainedState(stats) {
  if (!stats.ready) {
    const needs = Object.entries(stats.needed).filter(([, count]) => count);
    const more = needs.map(([label, count]) => `${count} more ${label}`).join(" and ");
    return ["warn", "Not yet", `It needs ${more} before it gives verdicts.`];
  }
  if (stats.waiting) {
    return ["warn", "Lessons are waiting", `Approve or undo ${plural(stats.waiting, "lesson")} below.`];
  }
  const last = Math.max(...Object.values(stats.last_taught));
  const feedback = stats.last_feedback ? `by a user ${ago(stats.last_feedback)}` : "none by a user yet";
  return ["good", "Trained", `Last lesson ${ago(last)}; ${feedback}.`];
}

function rightState({ corrections: c, scanned }) {
  if (!(scanned.spam + scanned.unsure + scanned.ham)) {
    return ["idle", "Too early to say", "Corrections of its verdicts will show here."];
  }
  const wrong = c.false_positives + c.misses;
  if (!wrong) return ["good", "No corrections", "Only mistakes that someone reports are counted."];
  const detail = `${number(c.false_positives)} ham called spam; ${number(c.misses)} spam let through.`;
  const high = c.false_positive_rate > FALSE_POSITIVE_LIMIT || c.miss_rate > MISS_LIMIT;
  return [high ? "warn" : "good", plural(wrong, "correction"), detail];
}

function answer(id, question, [tone, headline, detail], figures) {
  show($(id), [tone, headline, detail, figures], () => [
    el("h2", {}, question),
    el(`p.headline.${tone}`, {}, headline),
    el("p.soft", {}, detail),
    el("dl", {}, Object.entries(figures).map(([name, value]) =>
      el("div", {}, el("dt.soft", {}, name), el("dd", {}, value)))),
  ]);
}

function showSteps(stats) {
  const code = (text) => el("code", {}, text);
  const steps = [
    !stats.ready && [
      "Teach it mail that you have already sorted: ", code("spamd learn --ham ~/Maildir"), " and ",
      code("spamd learn --spam ~/Maildir/.Junk"), ". An mbox or a folder of messages works too.",
    ],
    !stats.last_scanned && [
      "Send mail through it. ", code("spamd setup postfix"), " (or ", code("exim"),
      ") prints the settings, and ", code("spamd doctor"), " tests the chain.",
    ],
  ].filter(Boolean);
  if (!stats.last_feedback && steps.length) {
    steps.push(["Let users teach it by moving mail to Junk: ", code("spamd setup dovecot"), "."]);
  }
  $("next").hidden = !steps.length;
  show($("steps"), steps.map((step) => step[0]), () => steps.map((step) => el("li", {}, step)));
}

export const showWorking = (state, figures = {}) => answer("working", "Is it working?", state, figures);

/** `stats` is null when they cannot be read. */
export function showOverview(stats, health) {
  showWorking(workingState(stats, health), stats ? workingFigures(stats) : {});
  if (!stats) return;
  answer("trained", "Is it trained?", trainedState(stats), {
    "Spam lessons": number(stats.learned.spam),
    "Ham lessons": number(stats.learned.ham),
    Tokens: compact(stats.tokens),
  });
  const judged = stats.scanned.spam + stats.scanned.unsure + stats.scanned.ham;
  answer("right", "Is it right?", rightState(stats), {
    "False positives": percent(stats.corrections.false_positive_rate),
    "Missed spam": percent(stats.corrections.miss_rate),
    Unsure: percent(judged ? stats.scanned.unsure / judged : null),
  });
  showSteps(stats);
  const categories = Object.entries(stats.categories).map(([name, count]) => `${name} (${number(count)})`);
  $("footer").textContent = [
    `Database ${(stats.bytes / 1e6).toFixed(1)} MB`,
    stats.users && plural(stats.users, "user model"),
    categories.length && `Categories: ${categories.join(", ")}`,
    stats.cluster && `Node ${stats.cluster.node} of ${stats.cluster.nodes.length}`,
  ].filter(Boolean).join(" · ");
}
