// Putting glmem's text into one request to the model. The text is never in pi's session, so it
// does not reach compaction, and withdrawing it leaves no copy. Each reply there has only a stamp:
// the `session` and the `mark` of its request, and a `seal` of what glmem had added to that request.
"use strict";
const { createHash } = require("node:crypto");

// Other extensions add user messages of their own, whose content is a plain string.
const isTyped = ({ role, content }) => role === "user" && Array.isArray(content);
const isPrompt = (message) => isTyped(message) || message.role === "custom";
const textOf = (content) => content.map((block) => block.text ?? "").join("\n");

/** A name that changes with each prompt, and the text typed since the model's last reply. */
function latestPrompt(messages) {
  const since = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  const typed = messages.slice(since).filter(isTyped);
  const name = `${messages.filter(isPrompt).length} ${messages.findLast(isTyped)?.timestamp}`;
  return { name, text: typed.map(({ content }) => textOf(content)).join("\n") };
}

/** The stamps of the replies on a session's branch, since its last compaction. */
function stampsOf(branch) {
  const since = branch.findLastIndex(({ type }) => type === "compaction") + 1;
  return branch.slice(since).flatMap(({ message }) => message?.glmem ?? []);
}

const sealed = (seal, text) => (text ? createHash("sha256").update(seal + text).digest("hex").slice(0, 12) : seal);
const isThinking = ({ type }) => type === "thinking";
// Claude refuses signed thinking once anything before it has changed. Other models need theirs back.
const bindsThinking = ({ api, model }) => /anthropic|claude/i.test(`${api} ${model}`) && !/deepseek|kimi/i.test(model);

/**
 * The messages with each update before the first reply that saw it, and the seal for the next reply.
 * A reply whose seal no longer fits goes without its thinking, so that the request is still accepted.
 */
function withUpdates(messages, { system, updates }) {
  const placed = [];
  let seal = sealed("", system);
  let next = 0;
  const placeUpTo = (mark) => {
    for (; next < updates.length && Number(updates[next].mark) <= mark; next += 1) {
      const { text, call } = updates[next];
      // Only among the latest results, since some models give every reply's calls the same ids.
      const at = placed.findLastIndex(({ role, toolCallId }) => role === "assistant" || (call && toolCallId === call));
      if (placed[at]?.role === "toolResult") {
        placed[at] = { ...placed[at], content: [...placed[at].content, { type: "text", text: `\n${text}` }] };
      } else placed.push({ role: "custom", customType: "glmem", content: text, display: false, timestamp: 0 });
      seal = sealed(seal, text);
    }
  };
  for (const message of messages) {
    if (message.glmem) placeUpTo(message.glmem.mark);
    const isStale = message.role === "assistant" && (message.glmem?.seal ?? "") !== seal;
    if (isStale && bindsThinking(message) && message.content.some(isThinking)) {
      placed.push({ ...message, content: message.content.filter((block) => !isThinking(block)) });
      seal = sealed(seal, "no thinking");
    } else placed.push(message);
  }
  placeUpTo(Infinity);
  return { placed, seal };
}

/** A transcript with the snapshot as one more section of its system prompt. */
function withSection([head, ...rest], snapshot) {
  if (!snapshot || head?.role !== "system") return undefined;
  return [{ ...head, sections: { ...head.sections, glmem: snapshot } }, ...rest];
}

const isContainer = (value) => Array.isArray(value) || value?.constructor?.name === "Object";

function holds(payload, text) {
  if (typeof payload === "string") return payload.includes(text);
  return isContainer(payload) && Object.values(payload).some((value) => holds(value, text));
}

/** Any provider's payload, with `to` in place of `from` in each of its strings. */
function replaceEverywhere(payload, from, to) {
  if (typeof payload === "string") return payload.replace(from, () => to);
  if (Array.isArray(payload)) return payload.map((item) => replaceEverywhere(item, from, to));
  if (!isContainer(payload)) return payload;
  return Object.fromEntries(Object.entries(payload).map(([k, v]) => [k, replaceEverywhere(v, from, to)]));
}

module.exports = { textOf, latestPrompt, stampsOf, withUpdates, withSection, holds, replaceEverywhere };
