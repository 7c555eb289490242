// The open chat: its heading, its messages, and the answer that is being written.

import { act } from "/actions.js";
import { $, reconcile, setText } from "/dom.js";
import { formatted } from "/formatting.js";
import { messageView } from "/messages.js";
import { described } from "/people.js";
import { isGroup, keyOf, open, openChat, speakerIn, state } from "/state.js";

let frame;
let revealed = { id: 0, length: 0 };

// Frames come a second apart. Like Telegram's apps, the page writes each one out smoothly.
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

function introduction(chat) {
  if (!isGroup(chat)) return ["Say hello to your bot", "This is your real bot, on a Telegram simulator."];
  const people = `${state.view.people.map(described).join(", ")} and the bot are here.`;
  if (chat.is_staff) return ["Your bot sends to this group", people];
  return ["Mention the bot to ask it", people];
}

function subtitleOf(chat) {
  if (!isGroup(chat)) return `You are ${described(speakerIn(chat))}`;
  if (!chat.topic) return `${chat.is_forum ? "The General topic of group" : "Group"} ${chat.id}`;
  const group = state.view.chats.find(({ id }) => id === chat.id);
  return `${chat.is_closed ? "A closed topic" : "A topic"} in ${group.title}`;
}

export function renderThread() {
  const chat = openChat();
  // Where there are no drafts, as in a group, an answer grows by edits that end in an ellipsis.
  const isGrowing = chat.messages.findLast((message) => message.is_bot)?.text.endsWith(" …");
  const isBusy = Boolean(chat.draft || chat.is_typing || isGrowing);
  setText("title", isGroup(chat) ? chat.title : state.view.app);
  setText("subtitle", isBusy ? "typing…" : subtitleOf(chat));
  $("subtitle").className = isBusy ? "mention" : "";
  $("topics").hidden = !isGroup(chat);
  setText("topics", chat.is_forum ? "New topic" : "Turn on topics");
  const [heading, words] = introduction(chat);
  setText("welcome-heading", heading);
  setText("welcome-words", words);
  $("welcome").hidden = chat.messages.length > 0;
  $("stop").hidden = !isBusy;
  if ($("messages").dataset.chat !== keyOf(chat)) $("scroller").scrollTop = 0;
  $("messages").dataset.chat = keyOf(chat);
  const messages = chat.messages.map((message) => ({ ...message, chat: keyOf(chat) }));
  reconcile($("messages"), messages, (message) => messageView(message, chat));
  renderDraft();
}

// Links to the bot and to its invoices lead into the simulator, and not to Telegram.
$("messages").onclick = async (event) => {
  const url = event.target.closest("a")?.getAttribute("href") ?? "";
  const chat = openChat();
  if (url.startsWith("https://t.me/$")) {
    event.preventDefault();
    act(chat, "pay", { invoice: url });
  } else if (url.split("?")[0] === `https://t.me/${state.view.bot}`) {
    event.preventDefault();
    if (await act(chat, "start", { url })) open(keyOf({ id: speakerIn(chat).id }));
  }
};
$("stop").onclick = () => act(openChat(), "stop");
$("topics").onclick = () => act(openChat(), "topics");
