// The text box. Each chat has its own draft, which may be a reply or an edit.

import { act, toast } from "/actions.js";
import { $, setText } from "/dom.js";
import { change, isGroup, openChat, placeIn, seatIn, speakerIn } from "/state.js";

const MAX_FILE_BYTES = 20 * 2 ** 20;
let lastPrompt;
let sending = Promise.resolve();

const messageIn = (chat, id) => chat.messages.find((message) => message.id === id);

// The bot may open a reply for this person, as it does to ask for a reason or a new value.
function repliedTo(chat) {
  const { replyTo, declined } = placeIn(chat);
  const { prompt } = seatIn(chat);
  return messageIn(chat, replyTo ?? (prompt === declined ? null : prompt));
}

export function write(text, changes = {}) {
  change(openChat(), { text, ...changes });
  $("text").focus();
}

export function beginReply(message) {
  const { text, editing } = placeIn(openChat());
  write(editing ? editing.draft : text, { replyTo: message.id, editing: null });
}

export function beginEdit(message) {
  const { text, editing } = placeIn(openChat());
  const edit = { message: message.id, draft: editing ? editing.draft : text };
  write(message.text, { editing: edit, replyTo: null, speaker: message.sender_id });
}

function cancel() {
  const chat = openChat();
  const { text, editing } = placeIn(chat);
  if (editing) write(editing.draft, { editing: null });
  else write(text, { replyTo: null, declined: seatIn(chat).prompt });
}

// One at a time, so that messages arrive in the order in which they were sent.
export function send(chat, details) {
  const action = { user: speakerIn(chat).id, ...details };
  sending = sending.then(() => act(chat, "send", action));
  $("scroller").scrollTop = 0;
  return sending;
}

async function sendEdit(chat) {
  const { text, editing } = placeIn(chat);
  const isDone = await act(chat, "edit", { message: editing.message, text });
  if (isDone) change(chat, { text: editing.draft, editing: null });
}

export async function sendDraft(chat, file) {
  const { text, replyTo, editing } = placeIn(chat);
  if (editing) return file ? send(chat, { file }) : sendEdit(chat);
  if (!text.trim() && !file) return;
  const sent = send(chat, { text, file, reply_to: repliedTo(chat)?.id });
  change(chat, { text: "", replyTo: null });
  if (await sent) return;
  change(chat, { text: [text, placeIn(chat).text].filter(Boolean).join("\n"), replyTo });
}

function sendFile(file) {
  if (file.size > MAX_FILE_BYTES) return toast("A bot can fetch files of up to 20 MB.");
  const chat = openChat();
  const reader = new FileReader();
  const isPhoto = ["image/jpeg", "image/png"].includes(file.type);
  reader.onerror = () => toast(`${file.name} cannot be read.`);
  reader.onload = () =>
    sendDraft(chat, { name: file.name, data: reader.result.split(",")[1] ?? "", is_photo: isPhoto });
  reader.readAsDataURL(file);
}

export function renderComposer() {
  const chat = openChat();
  const { text, editing } = placeIn(chat);
  if ($("text").value !== text) $("text").value = text;
  $("text").placeholder = isGroup(chat) && !chat.is_staff ? "Mention the bot" : "Message, or / for commands";
  const about = editing ? messageIn(chat, editing.message) : repliedTo(chat);
  $("context").hidden = !(editing || about);
  setText("context-kind", editing ? "Editing" : `Reply to ${about?.sender}`);
  setText("context-text", about?.text ?? "");
  const { prompt } = seatIn(chat);
  if (prompt && prompt !== lastPrompt && $("messages").contains(document.activeElement)) $("text").focus();
  lastPrompt = prompt;
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  sendDraft(openChat());
  $("text").focus();
};
$("text").oninput = $("text").onchange = () => change(openChat(), { text: $("text").value });
$("text").onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape" && !$("context").hidden) cancel();
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  sendDraft(openChat());
};
$("cancel").onclick = cancel;
$("attach").onclick = () => $("file").click();
$("file").onchange = () => {
  [...$("file").files].forEach(sendFile);
  $("file").value = "";
};

// As in Telegram's desktop app, typing goes to the text box from anywhere. Space still presses.
addEventListener("keydown", (event) => {
  const { key, ctrlKey, metaKey, target } = event;
  const isShortcut = (ctrlKey || metaKey) && !event.getModifierState("AltGraph");
  const writes = isShortcut ? key === "v" : /^\S$/u.test(key) || key === "Dead";
  if (writes && !target.closest("dialog")) $("text").focus();
});
