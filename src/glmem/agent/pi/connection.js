// One pi session's connection to glmem's Python, and what the user is told when it fails.
"use strict";
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const { within, childLink, httpLink } = require("./links.js");
const { findLaunchers } = require("./launchers.js");

// Milliseconds. A call may wait 10 s for a store's lock before it fails by itself.
const PATIENCE = { start: 6000, whileDown: 1000, hello: 30000, download: 300000, prompt: 6000, call: 15000 };
const PROTOCOL = 2; // The same number as in Python.
const UNAVAILABLE = "memory: unavailable";
const NOT_INSTALLED = "glmem is not installed";

/** Whether a store may apply here: a guess, for before Python has found the store. */
function mayHaveStore(folder) {
  if (fs.existsSync(path.join(folder, ".pi-gl-mem"))) return true;
  return path.dirname(folder) !== folder && mayHaveStore(path.dirname(folder));
}

/** The link to Python, made again whenever it is lost. A subclass takes the reply to each hello in `greeted`. */
class Connection {
  link; // With `ready`, the reply to its hello.
  ready;
  queue = Promise.resolve();
  isActive = false;
  isDown = false;
  isOver = false;
  mark = Date.now(); // Names the next request to the model. It only grows.
  told = new Set();

  /** `extension` has its file, and the command that `glmem install` bound it to, if any. */
  constructor(pi, ctx, extension) {
    const { GLMEM_URL, GLMEM_INJECT_GLOBAL, GLMEM_INJECT_LOCAL } = process.env;
    const session = ctx.sessionManager.getSessionId();
    Object.assign(this, { pi, ctx, extension, session, cwd: ctx.cwd, client: randomUUID(), url: GLMEM_URL?.trim() });
    this.checkout = path.resolve(extension.file, "../../../../..");
    this.env = { GLMEM_INJECT_GLOBAL, GLMEM_INJECT_LOCAL };
    const rival = pi.getAllTools().find((tool) => tool.name === "write_global_memory")?.sourceInfo;
    const isOurs = rival && (path.basename(rival.path) === "glmem.js" || rival.path === extension.file);
    this.original = isOurs ? undefined : rival;
  }

  /** Uses pi's context, which throws once its session has been replaced. */
  withPi(use) {
    try {
      return this.isOver ? undefined : use(this.ctx);
    } catch {
      return undefined;
    }
  }

  /** Goes with every message, so that a new child knows all that the last one did. */
  identity() {
    const trusted = this.withPi((ctx) => ctx.isProjectTrusted());
    const tools = this.isActive ? this.withPi(() => this.pi.getActiveTools()) : undefined;
    return { client: this.client, session: this.session, env: this.env, mark: `${this.mark}`, trusted, tools };
  }

  connect() {
    if (this.isOver) throw new Error("the session has ended");
    this.ready ??= this.greet().catch((error) => {
      this.ready = undefined;
      throw error;
    });
    return this.ready;
  }

  async greet() {
    const bound = this.extension.command.length ? [{ command: this.extension.command, cwd: this.cwd }] : undefined;
    let failure = new Error(NOT_INSTALLED);
    for (const launcher of this.url ? [{}] : (bound ?? findLaunchers(this.cwd, this.checkout))) {
      if (this.isOver) break;
      const link = this.url ? httpLink(this.url, () => this.identity()) : childLink(launcher, (why) => this.lose(link, why));
      this.greeting = link;
      this.mayDownload = launcher.mayDownload;
      try {
        const hello = link.send({ ...this.identity(), op: "hello", protocol: PROTOCOL, original: this.original });
        const reply = await within(launcher.mayDownload ? PATIENCE.download : PATIENCE.hello, hello);
        if (reply.error) throw new Error(reply.error);
        this.link = link;
        return this.greeted(reply);
      } catch (error) {
        link.drop();
        failure = error;
      } finally {
        this.greeting = undefined;
      }
    }
    throw failure;
  }

  async exchange(message, ms) {
    const link = this.link;
    try {
      if (!link) throw new Error("its process has ended");
      return await within(ms, link.send({ ...this.identity(), ...message }));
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
    this.link = this.ready = this.lastPrompt = undefined; // The next child does not know what was sent.
    link.drop();
    this.down(why);
  }

  down(why) {
    this.isDown = true;
    if (why === NOT_INSTALLED) {
      return this.tell(`it needs Python. Install uv, or run \`pipx install ${this.checkout}\`; pi goes on without memory.`, "down");
    }
    if (!(this.isActive || this.url || mayHaveStore(this.cwd))) return;
    if (this.greeting && this.mayDownload) {
      this.tell("uv is fetching what glmem needs. Memory joins in at the first prompt after that.");
    } else if (this.extension.command.length && /: ENOENT$|No module named '?glmem/.test(why)) {
      const advice = `Install it and run \`glmem install\` again, or delete ${this.extension.file} to remove this extension`;
      this.tell(`it is no longer installed in ${this.extension.command[0]}. ${advice}.`, "down");
    } else {
      const advice = this.url ? "check `glmem serve`, GLMEM_URL and GLMEM_TOKEN" : "run `glmem doctor`";
      this.tell(`memory was interrupted (${why}). It is retried by itself; if that fails, ${advice}.`, "down");
    }
    this.setStatus(UNAVAILABLE);
  }

  setStatus(status) {
    if (status !== this.status) this.withPi((ctx) => ctx.ui.setStatus("glmem", (this.status = status)));
  }

  notify(text, level) {
    this.withPi((ctx) => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text)));
  }

  tell(warning, topic = warning) {
    if (this.told.has(topic)) return;
    this.told.add(topic);
    this.notify(`glmem: ${warning}`, "warning");
  }

  close() {
    this.isOver = true;
    const link = this.link;
    this.link = undefined;
    this.greeting?.drop();
    return link?.close();
  }
}

module.exports = { Connection, PATIENCE, UNAVAILABLE, mayHaveStore };
