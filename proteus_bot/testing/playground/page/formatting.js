// Telegram's entities as elements.

import { h, span } from "/dom.js";

const TAGS = {
  bold: "b", italic: "i", underline: "u", strikethrough: "s", code: "code", pre: "pre",
  blockquote: "blockquote", expandable_blockquote: "blockquote",
};

export function link(href, ...children) {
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
