// Shows the latest view from the server, and posts what the person does.

import { chatView, formatted, h, messageView, reconcile, turnView } from "/views.js";

const MAX_FILE_BYTES = 20 * 2 ** 20;
const PHASES = {
  loading: ["loading", "wait"],
  running: ["running", "good"],
  stale: ["old version", "bad", "The app did not load, so its last good version is still running."],
  down: ["not running", "bad", "The bot is not running. Save the app to try again."],
  offline: ["offline", "bad", "The playground has stopped."],
};

const $ = (id) => document.getElementById(id);
let view;
let openIndex = 0;
let toastTimer;
let revealed = { id: 0, length: 0 };

const openChat = () => view.chats[openIndex];
const isGroup = () => openChat().role === "group";

function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 4000);
}

async function act(kind, details) {
  const body = JSON.stringify({ kind, chat: openChat().id, user: +$("speaker").value, ...details });
  try {
    const response = await fetch("/actions", { method: "POST", body });
    const notice = await response.text();
    if (notice) toast(notice);
    return response.ok;
  } catch {
    toast(PHASES.offline[2]);
    return false;
  }
}

function setText(text) {
  $("text").value = text;
  $("text").focus();
  renderSuggestions();
}

async function sendTyped(file) {
  const text = $("text").value;
  if (!text.trim() && !file) return;
  setText("");
  $("scroller").scrollTop = 0;
  if (!(await act("send", { text, file }))) setText(text);
}

function sendFile(file) {
  if (file.size > MAX_FILE_BYTES) return toast("A bot can fetch files of up to 20 MB.");
  const reader = new FileReader();
  const isPhoto = ["image/jpeg", "image/png"].includes(file.type);
  reader.onload = () =>
    sendTyped({ name: file.name, data: reader.result.split(",").at(-1), is_photo: isPhoto });
  reader.readAsDataURL(file);
}

function suggestions() {
  const typed = $("text").value;
  if (/^\/\w*$/.test(typed)) {
    const commands = Object.keys(view.commands).map((name) => `/${name}`);
    return commands.filter((text) => text.startsWith(typed)).map((text) => ({ label: text, text }));
  }
  const mention = isGroup() ? `@${view.bot} ` : "";
  const { phrases = [], tools = {} } = view.about ?? {};
  // A tool is the user's real code, so its call is only written out, for them to edit and send.
  const drafts = Object.entries(tools).map(([label, call]) => ({ label, text: mention + call }));
  return [
    ...(mention ? [{ label: mention, text: mention, isDraft: true }] : []),
    ...phrases.map((label) => ({ label, text: mention + label, keepsTyped: true })),
    ...drafts.map((draft) => ({ ...draft, isDraft: true })),
  ];
}

function renderSuggestions() {
  reconcile($("suggestions"), suggestions(), ({ label, text, isDraft, keepsTyped }) => {
    function onclick() {
      if (keepsTyped) return act("send", { text });
      setText(text);
      if (!isDraft) sendTyped();
    }
    return h("button", { className: isDraft ? "chip draft" : "chip", onclick }, label);
  });
}

function renderStatus() {
  const [word, tone, problem] = PHASES[view.phase];
  Object.assign($("phase"), { textContent: word, className: `tag ${tone}` });
  $("error").hidden = !problem;
  $("error").firstChild.textContent = problem ?? "";
  $("error").lastChild.textContent = view.error ?? "";
  const model = view.about?.model;
  Object.assign($("model"), {
    hidden: !view.about,
    textContent: model ?? "Scripted model",
    className: model ? "tag" : "tag wait",
    title: model ? "" : "A stand-in that knows a few phrases. Set a real model in .env.",
  });
}

// Frames come a second apart. Like Telegram's apps, the page writes each one out smoothly.
let frame;
function renderDraft() {
  cancelAnimationFrame(frame);
  const { draft } = openChat();
  $("draft").hidden = !draft;
  if (!draft) return;
  const length = revealed.id === draft.id ? revealed.length : 0;
  const step = Math.max(2, (draft.text.length - length) / 50);
  revealed = { id: draft.id, length: Math.min(draft.text.length, Math.ceil(length + step)) };
  const text = draft.text.slice(0, revealed.length);
  $("draft").firstChild.replaceChildren(...formatted(text, draft.entities));
  if (text !== draft.text) frame = requestAnimationFrame(renderDraft);
}

function renderChat() {
  const chat = openChat();
  // Where there are no drafts, as in a group, an answer grows by edits that end in an ellipsis.
  const isGrowing = chat.messages.findLast((message) => message.is_bot)?.text.endsWith(" …");
  const isBusy = Boolean(chat.draft || chat.is_typing || isGrowing);
  $("title").textContent = isGroup() ? chat.title : view.app;
  const who = isGroup() ? `${view.people.map(({ name }) => name).join(", ")} and the bot` : `You are ${chat.title}`;
  $("subtitle").textContent = isBusy ? "typing…" : who;
  $("subtitle").className = isBusy ? "mention" : "";
  $("welcome").hidden = chat.messages.length > 0;
  $("stop").hidden = !isBusy;
  $("speaker").hidden = !isGroup();
  $("text").placeholder = isGroup() ? "Mention the bot" : "Message, or / for commands";
  const messages = chat.messages.map((message) => ({ ...message, chat: chat.id }));
  reconcile($("messages"), messages, (message) =>
    messageView(message, chat, (data) => act("press", { message: message.id, data })),
  );
  renderDraft();
}

function render() {
  const chats = view.chats.map(({ title, role, draft, messages }, index) => (
    { title, role, draft, index, messages: messages.slice(-1), isOpen: index === openIndex }
  ));
  reconcile($("chats"), chats, (chat) =>
    chatView(chat, () => {
      openIndex = chat.index;
      $("scroller").scrollTop = 0;
      render();
    }),
  );
  reconcile($("speaker"), view.people, ({ id, name }) => h("option", { value: id }, name));
  reconcile($("turns"), view.turns.toReversed(), (turn) => turnView(turn, view.people));
  const tokens = view.turns.reduce(
    (sum, { usage }) => sum + (usage ? usage.input_tokens + usage.output_tokens : 0), 0,
  );
  $("totals").textContent = tokens ? `${tokens.toLocaleString()} tokens` : "";
  $("no-turns").hidden = view.turns.length > 0;
  renderStatus();
  renderChat();
  renderSuggestions();
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  sendTyped();
};
$("text").oninput = renderSuggestions;
$("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  sendTyped();
};
$("stop").onclick = () => act("stop");
$("attach").onclick = () => $("file").click();
$("file").onchange = () => {
  [...$("file").files].forEach(sendFile);
  $("file").value = "";
};
$("show-turns").onclick = $("hide-turns").onclick = () => $("panel").classList.toggle("open");

const events = new EventSource("/events");
events.onmessage = ({ data }) => {
  view = JSON.parse(data);
  render();
};
events.onerror = () => {
  view = { ...view, phase: "offline", error: "Start it again with: proteus-bot dev" };
  renderStatus();
};
