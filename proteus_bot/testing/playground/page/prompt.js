// One request to the model, whole, as the bot made it.

import { $, box, h, wayBackTo } from "/dom.js";

const pre = (text) => h("pre", {}, text);
const part = (title, ...children) => h("section", {}, h("h3", {}, title), ...children);
const folded = (title, ...children) => h("details", {}, h("summary", {}, title), ...children);
const json = (value) => pre(JSON.stringify(value, null, 2));

function messageView({ role, text, media, calls, results }) {
  return part(
    role,
    text && pre(text),
    media.map((file) => box("note", `Attached: ${file.name ?? "a file"} (${file.mime_type})`)),
    calls.map((call) => pre(`${call.name}(${call.malformed ?? JSON.stringify(call.arguments)})`)),
    results.flatMap((result) => [box("note", `${result.is_error ? "Error" : "Result"} of ${result.name}`), pre(result.text)]),
  );
}

function promptView({ system, role, tools, messages, options }) {
  const toolView = (tool) => folded(h("code", {}, tool.name), pre(tool.description), json(tool.parameters));
  return [
    system && part("system", pre(system)),
    role && part("system: the specialist's role", pre(role)),
    tools.length && part(`tools (${tools.length})`, tools.map(toolView)),
    ...messages.map(messageView),
    folded("Options", json(options)),
  ].filter(Boolean);
}

export async function showPrompt(id) {
  $("prompt").onclose = wayBackTo(document.activeElement);
  const response = await fetch(`/prompts/${id}`).catch(() => null);
  const problem = "The playground no longer has this prompt.";
  $("prompt-body").replaceChildren(...(response?.ok ? promptView(await response.json()) : [problem]));
  $("prompt-json").href = `/prompts/${id}`;
  $("prompt").showModal();
  $("prompt-body").scrollTop = 0;
}
