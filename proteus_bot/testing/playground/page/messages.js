// One message, with what it holds and its buttons.

import { ONLY_IN_TELEGRAM, act, toast } from "/actions.js";
import { beginEdit, beginReply } from "/composer.js";
import { box, button, h, named, span } from "/dom.js";
import { formatted, link } from "/formatting.js";
import { isGroup } from "/state.js";

function money({ currency, total_amount: amount }) {
  if (currency === "XTR") return `${amount.toLocaleString()} Stars`;
  if (!/^[A-Z]{3}$/.test(currency)) return `${amount} ${currency}`;
  const format = new Intl.NumberFormat([], { style: "currency", currency });
  return format.format(amount / 10 ** format.resolvedOptions().maximumFractionDigits);
}

const card = (kind, title, ...lines) =>
  box("content", h("small", {}, kind), h("b", {}, title), lines.map((line) => span("", line)));

const CONTENTS = {
  contact: (contact) => card("Contact", contact.first_name, contact.phone_number),
  location: ({ latitude, longitude }) => card("Location", `${latitude}, ${longitude}`),
  dice: ({ emoji, value }) => card("Dice", `${emoji} ${value}`),
  invoice: (invoice) => card(`Invoice · ${money(invoice)}`, invoice.title, invoice.description),
};
const EVENTS = {
  successful_payment: (payment, sender) => `${sender} paid ${money(payment)}`,
  refunded_payment: (payment) => `${money(payment)} refunded`,
  forum_topic_created: () => "The topic was created",
  forum_topic_closed: () => "The topic was closed",
  forum_topic_reopened: () => "The topic was opened again",
};

function eventIn({ contents, sender }) {
  const kind = Object.keys(contents).find((name) => name in EVENTS);
  return kind && EVENTS[kind](contents[kind], sender);
}

export const gistOf = (message) =>
  message.text || eventIn(message) || message.file?.name || Object.keys(message.contents).join();

function attachment(file, href) {
  if (file.kind === "photo") return h("img", { src: href, alt: "Photo" });
  const size = h("small", {}, `${Math.ceil(file.size / 1024)} kB`);
  return h("a", { className: "content file", href, download: file.name }, h("b", {}, file.name), size);
}

function inlineButton(key, message, chat) {
  const url = key.url ?? key.web_app?.url;
  if (url && /^https?:/i.test(url)) return link(url, key.text, h("span", { ariaHidden: "true" }, " ↗"));
  function press() {
    if (key.pay) return act(chat, "pay", { invoice: message.id });
    if (key.callback_data) return act(chat, "press", { message: message.id, data: key.callback_data });
    return toast(ONLY_IN_TELEGRAM);
  }
  return button(["success", "danger"].includes(key.style) ? key.style : "", press, key.text);
}

const tool = (label, sign, onclick) =>
  h("button", { type: "button", ariaLabel: label, title: label, onclick }, sign);

export function messageView(message, chat) {
  if (eventIn(message)) return box("event", eventIn(message));
  const { file, quote, contents } = message;
  const time = new Date(message.date * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const notes = [message.reaction, message.is_pinned && "pinned", message.is_edited && "edited", time];
  const view = box(
    `message ${message.is_bot ? "bot" : "person"}`,
    box(
      "bubble",
      box(isGroup(chat) ? "sender" : "unseen", message.sender),
      quote && box("quote", h("b", {}, quote.sender), quote.text),
      file && attachment(file, `/files/${chat.id}/${message.id}`),
      Object.entries(contents).map(([kind, content]) => CONTENTS[kind](content)),
      h("span", { className: "text", dir: "auto" }, formatted(message.text, message.entities)),
      h("time", {}, notes.filter(Boolean).join(" · ")),
      box(
        "tools",
        tool("Reply", "↩\uFE0E", () => beginReply(message)),
        !message.is_bot && (message.text || file) && tool("Edit", "✎", () => beginEdit(message)),
      ),
    ),
    message.keyboard.map((row) => box("keys", row.map((key) => inlineButton(key, message, chat)))),
  );
  return named(`message ${message.id}`, view);
}
