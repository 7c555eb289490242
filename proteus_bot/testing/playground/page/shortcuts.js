// What can be sent with a click: the keys of a reply keyboard, commands, and the stand-in's phrases.

import { ONLY_IN_TELEGRAM, act, toast } from "/actions.js";
import { send, sendDraft, write } from "/composer.js";
import { $, box, button, h, reconcile } from "/dom.js";
import { isGroup, keyOf, openChat, placeIn, seatIn, state } from "/state.js";

function suggestions(chat) {
  const { text } = placeIn(chat);
  if (/^\/\w*$/.test(text)) {
    return Object.entries(seatIn(chat).commands)
      .map(([name, title]) => ({ kind: "command", label: `/${name}`, text: `/${name}`, title }))
      .filter((command) => command.text.startsWith(text));
  }
  if (chat.is_staff) return [];
  const mention = isGroup(chat) ? `@${state.view.bot} ` : "";
  const { phrases = [], tools = {} } = state.view.about ?? {};
  return [
    ...(mention ? [{ kind: "mention", label: mention, text: mention }] : []),
    ...phrases.map((label) => ({ kind: "phrase", label, text: mention + label })),
    // A tool is the user's real code, so its call is only written out, for them to edit and send.
    ...Object.entries(tools).map(([label, call]) => ({ kind: "draft", label, text: mention + call })),
  ];
}

// A suggestion takes the place of another, but never of what the person has typed.
function joined(kind, text) {
  const typed = placeIn(openChat()).text;
  if (!typed.trim() || suggestions(openChat()).some((other) => other.text === typed)) return text;
  if (kind === "mention") return typed.includes(text) ? typed : text + typed;
  return `${typed}\n${text}`;
}

function suggestionView({ kind, label, text, title = "" }) {
  function choose() {
    if (kind === "phrase") return send(openChat(), { text });
    if (kind !== "command") return write(joined(kind, text));
    write(text);
    sendDraft(openChat());
  }
  const style = ["mention", "draft"].includes(kind) ? "chip draft" : "chip";
  return Object.assign(button(style, choose, label), { title });
}

function keyView(key, message) {
  const shares = (key.request_contact && "your contact") || (key.request_location && "a location");
  const isKnown = !(key.request_users || key.request_chat || key.request_poll || key.web_app);
  const press = () => (isKnown ? act(openChat(), "key", { message, label: key.text }) : toast(ONLY_IN_TELEGRAM));
  return button("", press, key.text, shares && h("small", {}, `sends ${shares}`));
}

// A keyboard for one use folds away afterwards, as in Telegram, and can be opened again.
function keyboardView({ message, rows, is_spent: isSpent }) {
  const keys = rows.map((row) => box("keys", row.map((key) => keyView(key, message))));
  return h("details", { open: !isSpent }, h("summary", {}, "The bot's keyboard"), box("rows", keys));
}

export function renderShortcuts() {
  const chat = openChat();
  const { keyboard } = seatIn(chat);
  reconcile($("suggestions"), suggestions(chat), suggestionView);
  reconcile($("keyboard"), keyboard ? [{ ...keyboard, chat: keyOf(chat) }] : [], keyboardView);
}
