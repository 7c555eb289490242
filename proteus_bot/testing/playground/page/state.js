// The server's latest view, and the person's own place in it, which a reload keeps.

const KEY = "proteus-playground";

function load() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY));
  } catch {
    return null; // storage is blocked
  }
}

// For each tab, so that two tabs can be two people.
const kept = { open: null, places: {}, ...load() };

export const state = { view: null, render() {} };

export function save() {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(kept));
  } catch {
    // Storage is blocked or full. The page still has it all.
  }
}

export const keyOf = (chat) => `${chat.id}/${chat.topic ?? ""}`;
export const isGroup = (chat) => chat.id < 0;
export const personOf = (id) => state.view.people.find((person) => String(person.id) === String(id));
export const openChat = () =>
  state.view.chats.find((chat) => keyOf(chat) === kept.open) ?? state.view.chats[0];

// A chat's draft (`text`, `replyTo`, `editing`), its `speaker`, and the last message `seen`.
export const placeIn = (chat) => (kept.places[keyOf(chat)] ??= { text: "", seen: 0 });

export const speakerIn = (chat) =>
  (isGroup(chat) && personOf(placeIn(chat).speaker)) || personOf(chat.speaker);
export const seatIn = (chat) => chat.seats[speakerIn(chat).id];

export function change(chat, changes) {
  Object.assign(placeIn(chat), changes);
  save();
  state.render();
}

export function open(key) {
  kept.open = key;
  save();
  state.render();
}
