// The two ways to reach glmem's Python: a child process, or `glmem serve`.
"use strict";
const { spawn } = require("node:child_process");

// Milliseconds.
const EXIT_PATIENCE = 1500;
const PING_EVERY = 20000;
const PING_PATIENCE = 6000;

/** Settles as `promise` does, unless `ms` pass first. */
function within(ms, promise) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${ms / 1000} s`)), ms);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** The Python child. It exits when its input closes, so it cannot outlive even a killed pi. */
function childLink({ command: [python, ...args], cwd, env: more }, onLost) {
  const env = { ...process.env, ...more };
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
      return within(EXIT_PATIENCE, ended).catch(kill);
    },
  };
}

/** `glmem serve`. Not fetch, which pi points at the user's proxy: the token must not go there. */
function httpLink(base, identity) {
  const dropped = new AbortController();
  // The server shows this pi as attached only while it hears from it.
  const ping = () => within(PING_PATIENCE, send({ ...identity(), op: "ping" })).catch(() => {});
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
  const close = () => within(EXIT_PATIENCE, send({ ...identity(), op: "bye" })).then(drop, drop);
  return { send, drop, close };
}

module.exports = { within, childLink, httpLink };
