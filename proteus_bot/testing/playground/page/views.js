// Turns data into elements. Text only ever becomes a text node, never markup.

const TAGS = {
  bold: "b", italic: "i", underline: "u", strikethrough: "s", code: "code", pre: "pre",
  blockquote: "blockquote", expandable_blockquote: "blockquote",
};
const TONES = {
  done: "good", ok: "good", pending: "wait", waiting: "wait", unknown: "wait",
  stopped: "", not_run: "",
};
const WORDS = { pending: "needs approval", ok: "ran" };

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const box = (className, ...children) => h("div", { className }, ...children);
const span = (className, ...children) => h("span", { className }, ...children);
const tag = (word) => span(`tag ${TONES[word] ?? "bad"}`, WORDS[word] ?? word.replace("_", " "));

function link(href, ...children) {
  if (!/^https?:\/\//i.test(href)) return span("mention", ...children);
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

function styled(entity, text, children) {
  if (entity.type in TAGS) return h(TAGS[entity.type], {}, children);
  if (entity.type === "spoiler") return h("span", { className: "spoiler", tabIndex: 0 }, children);
  return link(entity.url ?? text, ...children);
}

// Entities nest, and their offsets count UTF-16 units, as JavaScript's do.
export function formatted(text, entities) {
  const left = entities.toSorted((a, b) => a.offset - b.offset || b.length - a.length);
  function within(at, end) {
    const nodes = [];
    while (left.length && left[0].offset < end) {
      const entity = left.shift();
      const from = Math.max(entity.offset, at);
      const to = Math.max(from, Math.min(entity.offset + entity.length, end));
      const node = styled(entity, text.slice(from, to), within(from, to));
      // A block brings its own margins, in place of the line breaks around it.
      const isBlock = node.matches("pre, blockquote");
      nodes.push(isBlock ? text.slice(at, from).trimEnd() : text.slice(at, from), node);
      at = to;
      while (isBlock && at < end && text[at] === "\n") at += 1;
    }
    return [...nodes, text.slice(at, end)];
  }
  return within(0, text.length);
}

function attachment(file, href) {
  if (file.kind === "photo") return h("img", { src: href, alt: "Photo" });
  const size = h("small", {}, `${Math.ceil(file.size / 1024)} kB`);
  return h("a", { className: "file", href, download: file.name }, file.name, size);
}

function key(button, press) {
  if (button.url) return link(button.url, `${button.text} ↗`);
  const onclick = () => press(button.callback_data);
  return h("button", { className: button.style ?? "", onclick }, button.text);
}

export function messageView(message, chat, press) {
  const { file, quote } = message;
  const time = new Date(message.date * 1000).toLocaleTimeString([], { timeStyle: "short" });
  return box(
    `message ${message.is_bot ? "bot" : "person"}`,
    box(
      "bubble",
      chat.role === "group" && box("sender", message.sender),
      quote && box("quote", h("b", {}, quote.sender), quote.text),
      file && attachment(file, `/files/${chat.id}/${message.id}`),
      span("text", formatted(message.text, message.entities)),
      h("time", {}, time),
    ),
    message.keyboard.map((row) => box("keys", row.map((button) => key(button, press)))),
  );
}

export function chatView(chat, onclick) {
  const last = chat.draft?.text || (chat.messages.at(-1)?.text ?? "No messages yet");
  return h(
    "button",
    { className: `chat ${chat.role}`, ariaCurrent: String(chat.isOpen), onclick },
    span("avatar", chat.title[0]),
    span("name", chat.title, h("small", {}, chat.role)),
    span("last", last.slice(0, 80)),
  );
}

function callView(call, people) {
  const decider = people.find(({ id }) => String(id) === call.decided_by)?.name ?? call.decided_by;
  const lines = Object.entries(call.arguments).map(([k, value]) => `${k}: ${JSON.stringify(value)}`);
  return box(
    "call",
    box("row", h("code", {}, call.tool), tag(call.outcome)),
    lines.length && h("pre", {}, lines.join("\n")),
    box("policy", "Policy: ", h("b", {}, call.policy || "none"), decider && ` · decided by ${decider}`),
  );
}

export function turnView(turn, people) {
  const figure = (value, unit) => span("", h("b", {}, value), ` ${unit}`);
  const { usage } = turn;
  return h(
    "article",
    { className: "turn" },
    box(
      "row",
      span("who", h("small", {}, `#${turn.id}`), turn.user, turn.is_group && " in the group"),
      tag(turn.stop_reason),
    ),
    turn.error && h("pre", { className: "failure" }, turn.error),
    (turn.calls ?? []).map((call) => callView(call, people)),
    usage && box(
      "figures",
      figure(usage.input_tokens.toLocaleString(), "tokens in"),
      usage.cache_read_tokens && figure(usage.cache_read_tokens.toLocaleString(), "cached"),
      figure(usage.output_tokens.toLocaleString(), "out"),
      figure(turn.seconds.toFixed(2), "s"),
    ),
  );
}

// Rebuilds only the items that changed, so that a selection, the focus and a click survive.
const sources = new WeakMap();
export function reconcile(parent, items, view) {
  const old = new Map([...parent.children].map((child) => [sources.get(child), child]));
  const wanted = items.map((item) => {
    const source = JSON.stringify(item);
    const element = old.get(source) ?? view(item);
    old.delete(source);
    sources.set(element, source);
    return element;
  });
  old.forEach((stale) => stale.remove());
  wanted.forEach((element, at) => {
    if (parent.children[at] !== element) parent.insertBefore(element, parent.children[at] ?? null);
  });
}
