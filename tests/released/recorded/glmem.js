// glmem's extension for pi. `glmem install` writes this file and replaces any edits to it.
// It only carries messages: what is remembered and what is injected is decided in Python.
// It is CommonJS so that pi can load it without starting a compiler.
"use strict";

const { spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

const GLMEM = {"version": "0.1.0", "command": ["PYTHON_OF_THE_INSTALLATION", "-P", "-E", "-X", "utf8", "-m", "glmem.agent.bridge"]};

// Milliseconds. A call may wait 10 s for a store's lock before it fails by itself.
const PATIENCE = { start: 6000, whileDown: 1000, hello: 30000, prompt: 6000, call: 15000, exit: 1500 };
const PING_EVERY = 20000;
const NOTHING = { system: "", updates: [], warnings: [], status: "memory: unavailable" };
const UNKNOWN =
  "The outcome is unknown: a write may or may not have been saved, and was not repeated. " +
  "Read or search before you repeat it.";

/** Settles as `promise` does, unless `ms` pass first. */
function within(ms, promise) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${ms / 1000} s`)), ms);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** The Python child. It exits when its input closes, so it cannot outlive even a killed pi. */
function childLink(cwd, onLost) {
  const [python, ...args] = GLMEM.command;
  // Without this, glibc holds on to the memory of every large file that was once read.
  const env = { MALLOC_MMAP_THRESHOLD_: "1048576", ...process.env };
  const child = spawn(python, args, { cwd, env, windowsHide: true });
  const waiting = []; // Replies come in the order of the messages.
  const kill = () => child.kill("SIGKILL");
  let unread = "";
  let complaint = "";
  process.once("exit", kill);
  const ended = new Promise((resolve) => {
    child.on("error", (error) => resolve(`cannot run ${python}: ${error.code}`));
    child.on("close", (code, signal) => {
      const lastLine = complaint.trim().split("\n").pop();
      resolve(`its process ended with ${signal ?? `status ${code}`}${lastLine && `: ${lastLine}`}`);
    });
  }).then((why) => {
    process.off("exit", kill);
    onLost(why);
    return why;
  });
  child.stdin.on("error", () => {}); // A broken pipe is reported once, by `ended`.
  child.stderr.setEncoding("utf8").on("data", (text) => (complaint = (complaint + text).slice(-400)));
  child.stdout.setEncoding("utf8").on("data", (text) => {
    // Not readline, which also splits on U+2028.
    const lines = (unread + text).split("\n");
    unread = lines.pop();
    for (const line of lines) {
      try {
        const reply = JSON.parse(line);
        waiting.shift()?.resolve(reply);
      } catch {
        complaint = line.slice(-400);
      }
    }
  });
  ended.then((why) => waiting.forEach(({ reject }) => reject(new Error(why))));
  for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref?.();
  return {
    send: (message) =>
      new Promise((resolve, reject) => {
        waiting.push({ resolve, reject });
        child.stdin.write(`${JSON.stringify(message)}\n`);
      }),
    drop: kill,
    close() {
      child.stdin.end();
      return within(PATIENCE.exit, ended).catch(kill);
    },
  };
}

/** `glmem serve`. Not fetch, which pi points at the user's proxy: the token must not go there. */
function httpLink(base, identity) {
  const dropped = new AbortController();
  // The server shows this pi as attached only while it hears from it.
  const ping = () => within(PATIENCE.prompt, send({ ...identity, op: "ping" })).catch(() => {});
  const pulse = setInterval(ping, PING_EVERY).unref();
  const drop = () => {
    clearInterval(pulse);
    dropped.abort();
  };
  const send = (message) =>
    new Promise((resolve, reject) => {
      const url = new URL(`${base.replace(/\/+$/, "")}/bridge`);
      const authorization = `Bearer ${process.env.GLMEM_TOKEN?.trim() ?? ""}`;
      const headers = { authorization, "content-type": "application/json" };
      const { request: post } = require(url.protocol === "https:" ? "node:https" : "node:http");
      const request = post(url, { method: "POST", headers, agent: false, signal: dropped.signal }, (response) => {
        const { statusCode: status } = response;
        const read = (body) => {
          if (status === 200) return JSON.parse(body);
          const error = `${url.origin} answered ${status}: ${body.slice(0, 300)}`;
          return status >= 400 && status < 500 ? { error } : Promise.reject(new Error(error));
        };
        resolve(require("node:stream/consumers").text(response).then(read));
      });
      request.on("error", (error) => reject(new Error(`${url.origin}: ${error.code ?? error}`)));
      request.end(JSON.stringify(message));
    });
  const close = () => within(PATIENCE.exit, send({ ...identity, op: "bye" })).then(drop, drop);
  return { send, drop, close };
}

/** Only decides whether a child that cannot start is worth a word. Python finds the store. */
function mayHaveStore(folder) {
  if (fs.existsSync(path.join(folder, ".pi-gl-mem"))) return true;
  return path.dirname(folder) !== folder && mayHaveStore(path.dirname(folder));
}

const notify = (ctx, text, level) => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text));

function replaceEverywhere(value, from, to) {
  if (typeof value === "string") return value.replace(from, () => to);
  if (Array.isArray(value)) return value.map((item) => replaceEverywhere(item, from, to));
  if (value?.constructor?.name !== "Object") return value;
  return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, replaceEverywhere(v, from, to)]));
}

/** Memory for one pi session. */
class Attachment {
  link; // With `ready`, the reply to its hello.
  ready;
  queue = Promise.resolve();
  isActive = false;
  isDown = false;
  isOver = false;
  told = new Set();
  state = NOTHING;
  hidden; // Marks another extension's messages that are to be kept from the model.
  mustRenew = false;
  sentSystem = ""; // What this run's system prompt was given.
  lastPrompt; // The time of the last prompt for which `state` was fetched.
  isFresh = false;
  turn = 0; // Counts requests to the model. The calls of one reply cannot see each other's results.
  anchors = new Map(); // From each update to the prompt that it follows.

  constructor(pi, ctx) {
    const { GLMEM_URL, GLMEM_INJECT_GLOBAL, GLMEM_INJECT_LOCAL } = process.env;
    const env = { GLMEM_INJECT_GLOBAL, GLMEM_INJECT_LOCAL };
    const identity = { client: randomUUID(), session: ctx.sessionManager.getSessionId(), env };
    Object.assign(this, { pi, ctx, identity, url: GLMEM_URL?.trim() });
    const rival = pi.getAllTools().find((tool) => tool.name === "write_global_memory")?.sourceInfo;
    this.original = rival && path.basename(rival.path) !== "glmem.js" ? rival : undefined;
  }

  connect() {
    if (this.isOver) throw new Error("the session has ended");
    if (this.link) return this.ready;
    const link = this.url
      ? httpLink(this.url, this.identity)
      : childLink(this.ctx.cwd, (why) => this.lose(link, why));
    this.link = link;
    this.ready = this.exchange({ op: "hello", original: this.original }, PATIENCE.hello).then((reply) => {
      if (!reply.error) return this.greeted(reply);
      this.lose(link, reply.error);
      throw new Error(reply.error);
    });
    return this.ready;
  }

  greeted({ active, tools, warnings }) {
    if (this.isOver || this.isActive) return;
    if (!active) return void this.close();
    this.isActive = true;
    warnings.forEach((warning) => this.tell(warning));
    for (const tool of tools) {
      const execute = (_id, args, signal) => this.call(tool.name, args, signal);
      this.pi.registerTool({ ...tool, label: tool.name, execute });
    }
    const description = "Show the memory that is being injected";
    this.pi.registerCommand("memory", { description, handler: () => this.show() });
  }

  async exchange(message, ms) {
    const link = this.link;
    try {
      if (!link) throw new Error("its process has ended");
      return await within(ms, link.send({ ...this.identity, ...message }));
    } catch (error) {
      this.lose(link, error.message);
      throw error;
    }
  }

  /** One message at a time, so that a failure leaves the outcome of only one unknown. */
  inTurn(work) {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  async connected() {
    try {
      await within(this.isDown && !this.isActive ? PATIENCE.whileDown : PATIENCE.start, this.connect());
    } catch (error) {
      this.down(error.message);
      throw error;
    }
  }

  lose(link, why) {
    if (!link || link !== this.link) return;
    this.link = this.lastPrompt = undefined; // The next child does not know what was sent.
    link.drop();
    this.down(why);
  }

  down(why) {
    this.isDown = true;
    if (this.isOver || !(this.isActive || this.url || mayHaveStore(this.ctx.cwd))) return;
    const advice = this.url ? "check `glmem serve`, GLMEM_URL and GLMEM_TOKEN" : "run `glmem doctor`";
    this.tell(`memory was interrupted (${why}). It is retried by itself; if that fails, ${advice}.`, "down");
    this.ctx.ui.setStatus("glmem", NOTHING.status);
  }

  tell(warning, topic = warning) {
    if (this.isOver || this.told.has(topic)) return;
    this.told.add(topic);
    notify(this.ctx, `glmem: ${warning}`, "warning");
  }

  /** Fetch what is injected. Without an answer that is nothing: any of it may have been withdrawn. */
  sync(op) {
    const ask = async () => {
      await this.connected();
      if (this.isOver) return NOTHING;
      const reply = await this.exchange({ op, renew: this.mustRenew }, PATIENCE.prompt);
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
      state.warnings.forEach((warning) => this.tell(warning));
      if (this.isActive && !this.isOver) this.ctx.ui.setStatus("glmem", state.status);
      if (op === "prompt") this.state = state;
      return state;
    });
  }

  async call(name, args, signal) {
    const message = { op: "call", name, arguments: args, turn: this.turn };
    const work = this.inTurn(async () => {
      await this.connected().catch((error) => {
        throw new Error(`Memory is unavailable (${error.message}). Nothing was changed.`);
      });
      if (signal?.aborted) throw new Error("Interrupted. Nothing was changed.");
      return this.exchange(message, PATIENCE.call).catch((error) => {
        throw new Error(`Memory failed during this call (${error.message}). ${UNKNOWN}`);
      });
    });
    const interrupted = new Promise((_, reject) => {
      const error = new Error("Interrupted. A write may have been saved all the same.");
      const abort = () => reject(error);
      signal?.addEventListener("abort", abort, { once: true });
      work.catch(() => {}).then(() => signal?.removeEventListener("abort", abort));
    });
    const reply = await Promise.race([work, interrupted]);
    // pi 0.79 ignores `isError` in a result.
    if (reply.error || reply.failed) throw new Error(reply.error ?? reply.text);
    return { content: [{ type: "text", text: reply.text }], details: {} };
  }

  async show() {
    const { system, updates, status } = await this.sync("look");
    const parts = [system, ...updates.map((update) => update.text), status];
    notify(this.ctx, parts.filter(Boolean).join("\n\n"), "info");
  }

  async beginRun(systemPrompt) {
    const { system } = await this.sync("prompt");
    this.isFresh = true;
    this.sentSystem = system;
    return system ? { systemPrompt: `${systemPrompt}\n\n${system}` } : undefined;
  }

  // Updates are put into each request and never into pi's session. So they cannot reach
  // compaction, a branch summary or a resumed session, and withdrawing one leaves no copy.
  async withUpdates(messages) {
    const isPrompt = (message) => message.role === "user" || message.role === "custom";
    const prompt = messages.findLast(isPrompt)?.timestamp;
    // A prompt that was queued during a run, and compaction during one, begin no new run.
    const isStale = !this.isFresh && (prompt !== this.lastPrompt || this.mustRenew);
    if (isStale && this.sentSystem) await this.sync("prompt");
    this.turn += 1;
    this.isFresh = false;
    this.lastPrompt = prompt;
    const isHidden = ({ role, content }) =>
      this.hidden && role === "user" && typeof content === "string" && content.includes(this.hidden);
    if (!this.state.updates.length && !messages.some(isHidden)) return undefined;
    const shown = messages.filter((message) => !isHidden(message));
    const before = new Map(this.anchors);
    this.anchors.clear();
    for (const { id, text } of this.state.updates.toReversed()) {
      const timestamp = before.get(id) ?? shown.findLast(isPrompt)?.timestamp;
      const at = shown.findLastIndex((message) => isPrompt(message) && message.timestamp === timestamp);
      this.anchors.set(id, timestamp);
      const update = { role: "custom", customType: "glmem", content: text, display: false, timestamp: 0 };
      shown.splice(at < 0 ? shown.length : at + 1, 0, update);
    }
    return { messages: shown };
  }

  /** pi fixes the system prompt for a whole run, so a change during one is made in the request. */
  withCurrentSnapshot(payload) {
    const [sent, now] = [this.sentSystem, this.state.system];
    return sent && sent !== now ? replaceEverywhere(payload, sent, now) : undefined;
  }

  close() {
    this.isOver = true;
    const link = this.link;
    this.link = undefined;
    return link?.close();
  }
}

module.exports = function glmem(pi) {
  let memory;
  const on = (name, handle) => pi.on(name, (event) => (memory?.isOver === false ? handle(event) : undefined));

  pi.on("session_start", async (_event, ctx) => {
    await memory?.close();
    const started = (memory = new Attachment(pi, ctx));
    await started.connected().catch(() => {}); // The user is told, and the next prompt tries again.
    // For the footer. It also has the snapshot ready by the first prompt, which reports any failure.
    if (started.isActive) started.sync("look").catch(() => {});
  });
  on("before_agent_start", (event) => memory.beginRun(event.systemPrompt));
  on("context", (event) => memory.withUpdates(event.messages));
  on("before_provider_request", (event) => memory.withCurrentSnapshot(event.payload));
  on("session_compact", () => void (memory.mustRenew = true));
  on("session_tree", () => void (memory.mustRenew = true));
  on("session_shutdown", async () => void (await memory.close()));
};
