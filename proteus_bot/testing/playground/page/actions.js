// Posts what the person does, and shows them the answer.

import { $ } from "/dom.js";
import { speakerIn } from "/state.js";

const TOAST_MS = 6000;
export const ONLY_IN_TELEGRAM = "That kind of button works only in Telegram's own apps.";
let toastTimer;

export function toast(text) {
  $("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), TOAST_MS);
}

// Gives whether it was done.
export async function post(action, tell = toast) {
  try {
    const response = await fetch("/actions", { method: "POST", body: JSON.stringify(action) });
    const notice = await response.text();
    if (notice) tell(notice);
    return response.ok;
  } catch {
    tell("The playground has stopped.");
    return false;
  }
}

export const act = (chat, kind, details) =>
  post({ kind, chat: chat.id, topic: chat.topic, user: speakerIn(chat).id, ...details });
