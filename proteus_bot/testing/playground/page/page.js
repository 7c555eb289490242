// Shows the latest view from the server.

import { renderChats } from "/chats.js";
import { renderComposer } from "/composer.js";
import { $, keepingFocus, setText } from "/dom.js";
import { renderPanel } from "/panel.js";
import { renderPeople } from "/people.js";
import { renderShortcuts } from "/shortcuts.js";
import { state } from "/state.js";
import { renderThread } from "/thread.js";

const PHASES = {
  loading: ["loading", "wait"],
  running: ["running", "good"],
  stale: ["old version", "bad", "The app did not load, so its last good version is still running."],
  down: ["not running", "bad", "The bot is not running. Save the app to try again."],
  offline: ["offline", "bad", "The playground has stopped."],
};

function renderStatus() {
  const { phase, error, about } = state.view;
  const [word, tone, problem] = PHASES[phase];
  setText("phase", word);
  $("phase").className = `tag ${tone}`;
  $("error").hidden = !problem;
  setText("error-kind", problem ?? "");
  setText("error-text", error ?? "");
  const model = about?.model;
  Object.assign($("model"), {
    hidden: !about,
    textContent: model ?? "Scripted model",
    className: model ? "tag" : "tag wait",
    title: model ?? "A stand-in that knows a few phrases. Set a real model in .env.",
  });
}

const PARTS = [
  renderStatus, renderChats, renderThread, renderPeople, renderComposer, renderShortcuts, renderPanel,
];
state.render = () => keepingFocus(() => PARTS.forEach((render) => render()));

const events = new EventSource("/events");
events.onmessage = ({ data }) => {
  const isFirst = !state.view;
  state.view = JSON.parse(data);
  state.render();
  if (!isFirst) return;
  document.body.inert = false; // until now, there was no chat for what is typed to belong to
  $("text").focus();
};
events.onerror = () => {
  if (!state.view) return;
  state.view = { ...state.view, phase: "offline", error: "Start it again with: proteus-bot dev" };
  renderStatus();
};
