// Who speaks, in which language, and the list of everyone with their roles.

import { post } from "/actions.js";
import { $, box, h, reconcile, setText, span } from "/dom.js";
import { change, isGroup, openChat, speakerIn, state } from "/state.js";

const LANGUAGES = ["en", "ar", "zh", "fr", "de", "hi", "id", "it", "ja", "fa", "pt", "ru", "es", "tr", "uk"];
const languageNames = new Intl.DisplayNames(["en"], { type: "language" });

export const described = ({ name, roles }) => `${name} (${roles.join(", ")})`;

const option = ([value, label]) => h("option", { value }, label);
const personView = ({ id, name, roles }) =>
  h("li", {}, box("", h("b", {}, name), " ", h("code", {}, String(id))), span("", roles.join(", ")));

export function renderPeople() {
  const chat = openChat();
  const speaker = speakerIn(chat);
  const present = isGroup(chat) ? state.view.people : [speaker];
  reconcile($("speaker"), present.map((person) => [person.id, described(person)]), option);
  Object.assign($("speaker"), { value: speaker.id, disabled: !isGroup(chat) });
  const languages = [...new Set([...LANGUAGES, speaker.language])];
  reconcile($("language"), languages.map((code) => [code, languageNames.of(code)]), option);
  // Only at a change, or a render before the server's answer would undo the person's choice.
  const shown = `${speaker.id} ${speaker.language}`;
  if ($("language").dataset.shown !== shown) $("language").value = speaker.language;
  $("language").dataset.shown = shown;
  reconcile($("everyone"), state.view.people, personView);
}

$("speaker").onchange = () => change(openChat(), { speaker: +$("speaker").value });
$("language").onchange = () =>
  post({ kind: "language", user: speakerIn(openChat()).id, language: $("language").value });
$("show-people").onclick = () => $("people").showModal();
$("add-person").onsubmit = async (event) => {
  event.preventDefault();
  setText("person-problem", "");
  const person = { kind: "person", id: +$("person-id").value, name: $("person-name").value };
  if (await post(person, (problem) => setText("person-problem", problem))) $("add-person").reset();
};
