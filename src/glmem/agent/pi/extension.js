// glmem's extension for pi. `glmem install` writes this file and replaces any edits to it.
// It only carries messages: what is remembered and what is injected is decided in Python.
// It is CommonJS so that pi can load it without starting a compiler.
"use strict";
const fs = require("node:fs");

// `glmem install` fills this in. A copy that `pi install` fetched looks for glmem by itself.
const GLMEM = {"version": "", "command": []};

const { Connection, PATIENCE, UNAVAILABLE, mayHaveStore } = require("./connection.js");
const requests = require("./requests.js");

const POLL_EVERY = 400; // Milliseconds.
const MAX_CHARACTERS = { prompt: 200000, tool: 20000 };
const NOTHING = { system: "", updates: [], warnings: [], status: UNAVAILABLE };
const UNKNOWN =
  "The outcome is unknown: a write may or may not have been saved, and was not repeated. " +
  "Read or search before you repeat it.";
const COMMANDS = {
  forget: "Show the entry with TEXT; /forget yes then removes it",
  memory: "Memory: a summary; or show, search TEXT, on|off [global|local], learn, tidy",
  remember: "Save TEXT to memory, as you; --global for all projects",
  todo: "Add TEXT to the scratchpad, or list the open tasks",
};
const SHELL_TOOLS = ["bash", "powershell"];
/** The session ids that are being served. Installed twice, the copy that starts second stays out. */
const SERVED = (globalThis[Symbol.for("glmem.served")] ??= new Map());

/** The start and the end of a long text, where a pasted log has its question. */
function clipped(text, size) {
  return (text.length > size ? `${text.slice(0, size / 2)}\n${text.slice(-size / 2)}` : text).toWellFormed();
}

/** Memory for one pi session: its tools, its commands, and what each request is given. */
class Attachment extends Connection {
  state = NOTHING;
  hidden; // Marks another extension's messages that are to be kept from the model.
  mustRenew = false;
  forced = ""; // The snapshot that this run's system prompt was given as text.
  lastPrompt; // The name of the last prompt for which `state` was fetched.
  prompt = ""; // The text of the last prompt.
  isFresh = false;
  turn = 0; // Counts requests to the model. The calls of one reply cannot see each other's results.
  seal = ""; // Of what the last request was given.
  commands = new Map(); // From the name that is typed to ours.
  nested = new Set(); // The ids of the running calls that a script made.
  said = ""; // The words of the last reply, until they go with its first result.
  lines = []; // What the person has yet to be shown of recalls and holds.
  watched = [];

  greeted({ active, tools, warnings, watch = [] }) {
    if (this.isOver || !(active || this.isActive)) return void this.close();
    if (this.isActive) return;
    this.isActive = true;
    warnings.forEach((warning) => this.tell(warning));
    for (const tool of tools) {
      const execute = (id, args, signal) => this.call(tool.name, args, signal, this.nested.delete(id));
      this.pi.registerTool({ ...tool, label: tool.name, execute });
    }
    this.registerCommands();
    // Polled, because file events do not arrive on WSL's Windows drives.
    this.watched = this.url ? [] : watch;
    this.watched.forEach((file) => fs.watchFile(file, { persistent: false, interval: POLL_EVERY }, this.refreshStatus));
    // For the footer. It also has the snapshot ready by the first prompt, which reports any failure.
    if (!this.isPrompted) this.sync("look").catch(() => {});
  }

  /** Node also calls this once for a file that is not there, with no time in either status. */
  refreshStatus = (now, before) =>
    (now.ctimeMs || before.ctimeMs) &&
    this.inTurn(async () => {
      const reply = this.link && (await this.exchange({ op: "status" }, PATIENCE.prompt));
      if (reply?.status) this.setStatus(reply.status);
    }).catch(() => {});

  /** A name that another extension or a template has stays theirs, and ours gets a prefix. */
  registerCommands() {
    if (this.commands.size) return;
    const taken = this.pi.getCommands().filter(({ sourceInfo }) => sourceInfo?.path !== __filename);
    for (const [name, description] of Object.entries(COMMANDS)) {
      const typed = taken.some((command) => command.name === name) ? `glmem-${name}` : name;
      this.commands.set(typed, name);
      this.pi.registerCommand(typed, { description, handler: (text) => this.command(name, text) });
    }
  }

  /** Fetch what is injected. Without an answer that is nothing: any of it may have been withdrawn. */
  sync(op, prompt = "") {
    if (op === "prompt") this.prompt = prompt;
    const ask = async () => {
      await this.connected();
      if (this.isOver) return NOTHING;
      const text = clipped(prompt, MAX_CHARACTERS.prompt);
      const reply = await this.exchange({ op, renew: this.mustRenew, text, past: this.past() }, PATIENCE.prompt);
      if (reply.error) return { ...NOTHING, warnings: [reply.error] };
      this.isDown = this.mustRenew = false;
      this.hidden = reply.hidden;
      return reply;
    };
    return this.inTurn(async () => {
      const wasUp = this.isActive && !this.isDown;
      const state = await ask()
        .catch(() => (wasUp ? ask() : NOTHING))
        .catch(() => NOTHING);
      this.report(state);
      if (op === "prompt") this.state = state;
      return state;
    });
  }

  /** The requests that the conversation still holds, after a resume, a fork or `/tree`. */
  past() {
    return this.withPi(({ sessionManager }) => {
      const stamps = requests.stampsOf(sessionManager.getBranch());
      const marks = stamps.map(({ mark }) => `${mark}`);
      return { session: stamps.at(-1)?.session, marks, isSaved: Boolean(sessionManager.getSessionFile()) };
    });
  }

  /** Go on to a mark that is later than all in the session, whatever the clock does. */
  advance(after = this.mark) {
    this.mark = Math.max(Date.now(), after + 1);
  }

  /** Keep a reply's words for its first result, and stamp it with what its request was given. */
  noteReply(message) {
    if (message.role !== "assistant" || !(this.isActive || this.seal)) return undefined;
    this.said = requests.textOf(message.content);
    const glmem = { session: this.session, mark: this.mark, seal: this.seal };
    this.advance();
    return { message: { ...message, glmem } };
  }

  report({ warnings, status, lines = [] }) {
    this.lines.push(...lines);
    warnings.forEach((warning) => this.tell(warning));
    if (this.isActive) this.setStatus(status);
  }

  /** Send what may change memory. It is never sent twice. */
  sendOnce(message, signal) {
    return this.inTurn(async () => {
      await this.connected().catch((error) => {
        throw new Error(`Memory is unavailable (${error.message}). Nothing was changed.`);
      });
      if (signal?.aborted) throw new Error("Interrupted. Nothing was changed.");
      const reply = await this.exchange(message, PATIENCE.call).catch((error) => {
        throw new Error(`Memory failed during this call (${error.message}). ${UNKNOWN}`);
      });
      // Thrown, because pi 0.79 ignores `isError` in a result.
      if (reply.error || reply.failed) throw new Error(reply.error ?? reply.text);
      return reply;
    });
  }

  async call(name, args, signal, nested) {
    const work = this.sendOnce({ op: "call", name, arguments: args, turn: this.turn, nested }, signal);
    const interrupted = new Promise((_, reject) => {
      const error = new Error("Interrupted. A write may have been saved all the same.");
      const abort = () => reject(error);
      signal?.addEventListener("abort", abort, { once: true });
      work.catch(() => {}).then(() => signal?.removeEventListener("abort", abort));
    });
    const reply = await Promise.race([work, interrupted]);
    return { content: [{ type: "text", text: reply.text }], details: {} };
  }

  async command(name, text = "") {
    try {
      const reply = await this.sendOnce({ op: "command", name, text, past: this.past() });
      this.env = reply.env;
      this.setStatus(reply.status);
      this.notify(reply.text, "info");
    } catch (error) {
      this.notify(`glmem: ${error.message}`, "error");
    }
  }

  /** The first prompt waits for Python here, where the tools can still join its request. */
  async takeInput(text) {
    this.isPrompted = true;
    if (this.isActive || this.isDown) return undefined;
    await this.connected().catch(() => {});
    const [, typed, rest] = /^\/(\S+)\s*([^]*)$/.exec(text) ?? [];
    if (!this.commands.has(typed)) return undefined;
    await this.command(this.commands.get(typed), rest);
    return { action: "handled" };
  }

  /** From 1.0, a returned system prompt would hide what other extensions and MCP servers add. */
  async beginRun(event) {
    const fetched = this.sync("prompt", event.prompt);
    this.isFresh = true;
    this.hasSections = Boolean(event.systemPromptOptions?.sections);
    const mustForce = !this.hasSections || event.systemPromptOptions.forceSystemPrompt !== undefined;
    // Otherwise pi prepares the run meanwhile, and `beginRequest` waits. Tools cannot join that late.
    if (mustForce || !this.isActive) await fetched;
    // pi's session does not say when a script gave the prompt, as with `pi -p`, and `learn` must know.
    if (this.isActive) this.withPi((ctx) => ctx.hasUI || this.pi.appendEntry("glmem-script"));
    this.forced = mustForce ? this.state.system : "";
    return this.forced ? { systemPrompt: `${event.systemPrompt}\n\n${this.forced}` } : undefined;
  }

  /** Hold a command that an entry names. */
  async beforeCall({ toolName, toolCallId, parentToolCallId, input }) {
    if (parentToolCallId) this.nested.add(toolCallId);
    if (!(SHELL_TOOLS.includes(toolName) && typeof input.command === "string" && this.isActive)) return undefined;
    const text = clipped(input.command, MAX_CHARACTERS.prompt);
    // A script may swallow the error, so the entries follow the script's own result.
    const message = { op: "hold", call: parentToolCallId ?? toolCallId, text, turn: this.turn };
    const reply = await this.inTurn(() => this.link && this.exchange(message, PATIENCE.prompt));
    if (!reply?.held) return undefined;
    this.nested.delete(toolCallId);
    this.report((this.state = reply));
    return { block: true, reason: reply.held };
  }

  /** As one notice, because pi lets a second take the place of the first. It is dim, and is not stored. */
  showLines() {
    const text = this.lines.splice(0).join("\n");
    if (text) this.withPi((ctx) => ctx.hasUI && ctx.ui.notify(text, "info"));
  }

  /** Ask what is recalled for a call and the words before it. The answer is awaited with the next request. */
  noteResult({ toolCallId, parentToolCallId, input, content, isError }) {
    this.nested.delete(toolCallId);
    if (!this.state.system) return;
    const clip = (_, value) => (typeof value === "string" ? clipped(value, MAX_CHARACTERS.tool) : value);
    // A nested call's result goes to a script, so what it brings follows the script's own.
    const result = { op: "result", call: parentToolCallId ?? toolCallId, arguments: input, failed: Boolean(isError) };
    const text = input?.command || input?.pattern ? requests.textOf(content) : ""; // Not what a file holds.
    const message = JSON.parse(JSON.stringify({ ...result, text, said: this.said }, clip));
    this.said = "";
    this.inTurn(async () => {
      const reply = this.link && (await this.exchange(message, PATIENCE.prompt));
      if (reply?.updates) this.report((this.state = reply));
    }).catch(() => {});
  }

  async beginRequest(messages) {
    await this.queue;
    const { name, text } = requests.latestPrompt(messages);
    // A prompt that was queued during a run, and compaction during one, begin no new run.
    if (!this.isFresh && (name !== this.lastPrompt || this.mustRenew)) {
      // What the prompt had brought is lost with the past or the child, and the work on it goes on.
      const hasLostRecall = this.mustRenew || this.lastPrompt === undefined;
      await this.sync("prompt", text || (hasLostRecall ? this.prompt : ""));
    }
    this.turn += 1;
    this.isFresh = false;
    this.lastPrompt = name;
    // Where there are sections, a changed list here would cost the cache when a tool is activated.
    return this.hasSections && this.hasSystemEvent !== false ? undefined : this.withUpdates(messages);
  }

  withUpdates(messages) {
    const isHidden = ({ role, content }) =>
      this.hidden && role === "user" && typeof content === "string" && content.includes(this.hidden);
    const { placed, seal } = requests.withUpdates(messages.filter((message) => !isHidden(message)), this.state);
    this.seal = seal;
    const isSame = placed.length === messages.length && placed.every((message, at) => message === messages[at]);
    return isSame ? undefined : { messages: placed };
  }

  withSystem(messages) {
    const updated = this.hasSections && this.hasSystemEvent !== false ? this.withUpdates(messages)?.messages : undefined;
    this.hasSystemEvent = true;
    return { messages: requests.withSection(updated ?? messages, this.state.system) ?? updated ?? messages };
  }

  /** Edit the raw payload, where we, another extension or pi 0.79 fixed the system prompt for the run. */
  withCurrentSnapshot(payload) {
    this.hasSystemEvent ??= false;
    const now = this.state.system;
    if (this.forced && this.forced !== now) payload = requests.replaceEverywhere(payload, this.forced, now);
    const base = now && !requests.holds(payload, now) && this.withPi((ctx) => ctx.getSystemPrompt());
    return base ? requests.replaceEverywhere(payload, base, `${base}\n\n${now}`) : payload;
  }

  close() {
    this.watched.forEach((file) => fs.unwatchFile(file, this.refreshStatus));
    if (SERVED.get(this.session) === this) SERVED.delete(this.session);
    return super.close();
  }
}

/** Note in the session that it ran without glmem, which keeps it out of search and `learn`. */
function markAsOff(pi) {
  let marked;
  pi.on("before_agent_start", (_event, ctx) => {
    const session = ctx.sessionManager.getSessionId();
    if (session !== marked) pi.appendEntry("glmem-off", { session: (marked = session) });
  });
}

module.exports = function glmem(pi) {
  if (/^(1|true|yes|on)$/i.test(process.env.GLMEM_DISABLED ?? "")) return markAsOff(pi);
  let memory;
  const on = (name, handle) => pi.on(name, (event) => (memory?.isOver === false ? handle(event) : undefined));

  pi.on("session_start", async (_event, ctx) => {
    await memory?.close();
    if (SERVED.has(ctx.sessionManager.getSessionId())) return;
    memory = new Attachment(pi, ctx, { file: __filename, command: GLMEM.command });
    SERVED.set(memory.session, memory);
    memory.advance(requests.stampsOf(ctx.sessionManager.getBranch()).at(-1)?.mark);
    // Not awaited: pi takes input meanwhile. On failure the user is told, and the next prompt tries again.
    memory.connected().catch(() => {});
    if (memory.url || mayHaveStore(ctx.cwd)) memory.registerCommands();
  });
  on("input", (event) => memory.takeInput(event.text));
  on("before_agent_start", (event) => memory.beginRun(event));
  on("context", (event) => memory.beginRequest(event.messages).finally(() => memory.showLines()));
  on("context_with_system", (event) => memory.withSystem(event.messages));
  on("before_provider_request", (event) => memory.withCurrentSnapshot(event.payload));
  // pi would take an error for a refusal, and no failure of ours may keep a command from running.
  on("tool_call", (event) => memory.beforeCall(event).catch(() => {}));
  on("tool_result", (event) => memory.noteResult(event));
  on("session_compact", () => void (memory.mustRenew = true));
  on("session_tree", () => memory.advance());
  on("message_end", (event) => memory.noteReply(event.message));
  on("session_shutdown", async () => void (await memory.close()));
};
