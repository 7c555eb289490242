// The list of chats.

import { $, button, h, named, reconcile, span } from "/dom.js";
import { gistOf } from "/messages.js";
import { isGroup, keyOf, open, openChat, personOf, placeIn, save, state } from "/state.js";

const HUES = 5;
let revealed;

function summaryOf(chat, _, chats) {
  const place = placeIn(chat);
  const isOpen = chat === openChat();
  const last = chat.messages.at(-1);
  // A restarted playground numbers its messages anew.
  place.seen = Math.min(isOpen ? Infinity : place.seen, last?.id ?? 0);
  const kind = chat.topic ? "topic" : chat.is_forum ? "forum" : "group";
  const draft = !isOpen && place.text.trim() && `Draft: ${place.text}`;
  return {
    key: keyOf(chat),
    title: chat.title,
    role: isGroup(chat) ? kind : personOf(chat.id).roles[0],
    hue: (chats.findIndex(({ id }) => id === chat.id) + 1) % HUES,
    last: (draft || (last ? gistOf(last) : "No messages yet")).slice(0, 80),
    unread: chat.messages.filter((message) => message.is_bot && message.id > place.seen).length,
    isOpen,
  };
}

function chatView({ key, title, role, hue, last, unread, isOpen }) {
  const view = button(
    `chat ${role === "topic" ? "topic" : ""}`,
    () => open(key),
    h("span", { className: `avatar hue-${hue}`, ariaHidden: "true" }, role === "topic" ? "#" : [...title][0]),
    span("name", title),
    span("role", role),
    span("last", last),
    unread && span("unread", String(unread), span("unseen", " unread")),
  );
  return named(`chat ${key}`, Object.assign(view, { ariaCurrent: String(isOpen) }));
}

export function renderChats() {
  const chats = state.view.chats.map(summaryOf);
  reconcile($("chats"), chats, chatView);
  save();
  if (revealed !== keyOf(openChat())) {
    $("chats").querySelector("[aria-current=true]").scrollIntoView({ block: "nearest" });
  }
  revealed = keyOf(openChat());
}
