// Putting glmem's text into one request to the model. Nothing here touches pi's session, so the
// text reaches neither compaction nor a resumed session, and withdrawing it leaves no copy.
"use strict";

// Other extensions add user messages of their own, whose content is a plain string.
const isTyped = ({ role, content }) => role === "user" && Array.isArray(content);
const isPrompt = (message) => isTyped(message) || message.role === "custom";
const textOf = (content) => content.map((block) => block.text ?? "").join("\n");

/** Each prompt's name. Prompts that are queued together can share a timestamp, so they are counted. */
function promptNames(messages) {
  const counts = new Map();
  return messages.map((message) => {
    if (!isPrompt(message)) return undefined;
    const time = `${message.role} ${message.timestamp}`;
    counts.set(time, (counts.get(time) ?? 0) + 1);
    return `${time} ${counts.get(time)}`;
  });
}

/** The name of the prompt that the model is working on, and the text typed since its last reply. */
function latestPrompt(messages) {
  const since = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  const typed = messages.slice(since).filter(isTyped);
  const at = messages.findLastIndex(typed.length ? isTyped : isPrompt);
  return { name: promptNames(messages)[at], text: typed.map(({ content }) => textOf(content)).join("\n") };
}

const resultName = ({ role, toolCallId, timestamp }) => role === "toolResult" && `${toolCallId} ${timestamp}`;

/** The name of the last result of a call. Some models give every reply's calls the same ids. */
function latestResult(messages, call) {
  return resultName(messages.findLast(({ toolCallId }) => toolCallId === call) ?? {});
}

/** The messages with each update after the tool's result or the prompt that `anchors` names. */
function withUpdates(messages, updates, anchors) {
  const names = promptNames(messages);
  const asMessage = ({ text }) => ({ role: "custom", customType: "glmem", content: text, display: false, timestamp: 0 });
  const afterPrompts = updates.filter(({ call }) => !call);
  const placed = messages.flatMap((message, at) => {
    if (names[at]) return [message, ...afterPrompts.filter(({ id }) => anchors.get(id) === names[at]).map(asMessage)];
    const ours = resultName(message) ? updates.filter(({ id }) => anchors.get(id) === resultName(message)) : [];
    const blocks = ours.map(({ text }) => ({ type: "text", text: `\n${text}` }));
    return blocks.length ? { ...message, content: [...message.content, ...blocks] } : message;
  });
  const adrift = afterPrompts.filter(({ id }) => !anchors.get(id) || !names.includes(anchors.get(id)));
  return [...placed, ...adrift.map(asMessage)];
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

module.exports = { textOf, latestPrompt, latestResult, withUpdates, withSection, holds, replaceEverywhere };
