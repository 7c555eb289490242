// The panel: each turn and flow, with its calls and how they ended.

import { $, box, button, h, named, reconcile, setText, span } from "/dom.js";
import { showPrompt } from "/prompt.js";
import { personOf, state } from "/state.js";

const TONES = {
  good: ["done", "ran"],
  wait: ["working", "waiting", "needs approval", "retrying", "unknown"],
  plain: ["stopped", "withdrawn", "expired", "not run", "cancelled", "not finished"],
};
const STEPS = { step: "Step", ask: "Ask", form: "Form", sleep: "Sleep", send: "Send" };
const OUTCOMES = { ok: "ran", error: "failed", waiting: "needs approval" };
const NOT_BY_A_PERSON = { expiry: "expired", withdrawal: "withdrawn" };

function tag(word) {
  const words = word.replaceAll("_", " ");
  return span(`tag ${Object.keys(TONES).find((tone) => TONES[tone].includes(words)) ?? "bad"}`, words);
}

const nameOf = (id) => personOf(id)?.name ?? String(id);
const note = (label, ...words) => box("note", `${label} `, h("b", {}, ...words));
const number = (value) => value.toLocaleString();

function chatName(id, topic = null) {
  const find = (wanted) => state.view.chats.find((chat) => chat.id === id && chat.topic === wanted);
  const title = find(null)?.title ?? String(id);
  if (id > 0) return `${title}'s chat`;
  return topic && find(topic) ? `${title} › ${find(topic).title}` : title;
}

function approversOf({ approvers, asker, places }) {
  const { owners, admins, users, exclude_asker: excludesAsker, chat } = approvers;
  const named = [owners && "an owner", admins && "a group admin", ...users.map(nameOf)].filter(Boolean);
  const who = named.join(" or ") || (chat || excludesAsker ? "anyone" : nameOf(asker));
  const where = places.map((place) => chatName(place.id, place.topic)).join(" or ");
  return `${who}${excludesAsker ? ` but ${nameOf(asker)}` : ""}, in ${where}`;
}

function outcomeOf(call) {
  if (call.outcome === "waiting" && !call.card) return "working";
  return NOT_BY_A_PERSON[call.decided_by] ?? OUTCOMES[call.outcome] ?? call.outcome;
}

function callView(call) {
  const lines = Object.entries(call.arguments).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const decider = !(call.decided_by in NOT_BY_A_PERSON) && call.decided_by;
  const editView = ({ argument, before, after, by }) =>
    note(`${nameOf(by)} changed ${argument}:`, `${JSON.stringify(before)} → ${JSON.stringify(after)}`);
  return box(
    "call",
    box("row", h("code", {}, call.tool), tag(outcomeOf(call))),
    lines.length && h("pre", {}, lines.join("\n")),
    box("note", "Policy: ", h("b", {}, call.policy || "not reached"), decider && ` · decided by ${nameOf(decider)}`),
    call.outcome === "waiting" && call.card && note("Waits for", approversOf(call.card)),
    call.edits.map(editView),
    call.reason && note("Reason:", call.reason),
  );
}

function stepView({ kind, name, status, answer }) {
  const words = span("", h("small", {}, STEPS[kind]), " ", name, answer && h("b", {}, `→ ${answer}`));
  const check = h("span", { className: "done", role: "img", ariaLabel: "done" }, "✓");
  return h("li", { className: "row" }, words, status === "done" ? check : tag(status));
}

function figures({ usage, seconds, cost, model }) {
  const figure = (value, unit) => span("", h("b", {}, value), ` ${unit}`);
  return box(
    "figures",
    figure(number(usage.input_tokens), "tokens in"),
    usage.cache_read_tokens && figure(number(usage.cache_read_tokens), "cached"),
    figure(number(usage.output_tokens), "out"),
    cost && figure(cost.toFixed(4), "cost"),
    figure(seconds.toFixed(2), "s"),
    state.view.about?.model && model && span("", model),
  );
}

function entryView(entry) {
  const { id, prompts, steps = [], chat } = entry;
  const who = [entry.user, chat?.id < 0 && `in ${chatName(chat.id, chat.topic)}`].filter(Boolean).join(" ");
  const title = [entry.title, who].filter(Boolean).join(" · ");
  const promptButton = (prompt, at) =>
    button("chip", () => showPrompt(prompt), prompts.length > 1 ? `Prompt ${at + 1}` : "Prompt");
  const view = h(
    "article",
    { className: entry.steps ? "flow" : "turn" },
    box("row", h("h3", {}, h("small", {}, `#${id}`), title), entry.status && tag(entry.status)),
    entry.asked && box("asked", entry.asked),
    entry.error && (entry.status === "done" ? note("It failed at first:", entry.error) : h("pre", { className: "failure" }, entry.error)),
    entry.said && !entry.error && note("The bot said:", entry.said),
    entry.steps_left_out && box("note", `${number(entry.steps_left_out)} earlier steps are left out.`),
    steps.length && h("ol", { className: "steps" }, steps.map(stepView)),
    entry.calls.map(callView),
    entry.usage && figures(entry),
    prompts.length && box("prompts", prompts.map(promptButton)),
  );
  return named(`entry ${id}`, view);
}

export function renderPanel() {
  const { turns, flows } = state.view;
  const running = flows.filter((flow) => flow.is_running);
  const past = [...turns, ...flows.filter((flow) => !flow.is_running)].sort((a, b) => b.id - a.id);
  reconcile($("flows"), running, entryView);
  reconcile($("turns"), past, entryView);
  $("running").hidden = !running.length;
  $("no-turns").hidden = turns.length + flows.length > 0;
  const tokens = turns.reduce((sum, { usage }) => sum + (usage ? usage.input_tokens + usage.output_tokens : 0), 0);
  setText("totals", tokens ? `${number(tokens)} tokens` : "");
}

// In a narrow window the panel covers the page, so it takes the focus and gives it back.
function setOpen(isOpen) {
  $("panel").classList.toggle("open", isOpen);
  $("show-turns").ariaExpanded = String(isOpen);
  document.querySelectorAll("nav, main").forEach((covered) => (covered.inert = isOpen));
  $(isOpen ? "hide-turns" : "show-turns").focus();
}

const isOpen = () => $("panel").classList.contains("open");
$("show-turns").onclick = () => setOpen(true);
$("hide-turns").onclick = $("shade").onclick = () => setOpen(false);
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && isOpen() && !$("prompt").open) setOpen(false);
});
addEventListener("resize", () => {
  if (isOpen() && !$("hide-turns").checkVisibility()) setOpen(false);
});
