// Finding a Python that has glmem, for a copy of the extension that `pi install` fetched.
"use strict";
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const BRIDGE = ["-P", "-E", "-X", "utf8", "-m", "glmem.agent.bridge"];
const BINDING = /^const GLMEM = (\{.*\});\r?$/m;

/** The command that `glmem install` bound its own copy to, if there is one. */
function installedCommand() {
  const moved = process.env.PI_CODING_AGENT_DIR?.replace(/^~(?=$|[/\\])/, os.homedir());
  const file = path.join(moved || path.join(os.homedir(), ".pi", "agent"), "extensions", "glmem.js");
  try {
    return JSON.parse(BINDING.exec(fs.readFileSync(file, "utf8"))[1]).command;
  } catch {
    return undefined;
  }
}

/** A program on PATH or in ~/.local/bin. A relative folder could be a cloned project's. */
function findProgram(name) {
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), path.join(os.homedir(), ".local", "bin")];
  const file = process.platform === "win32" ? `${name}.exe` : name;
  const places = folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.join(folder, file));
  return places.find((place) => fs.existsSync(place));
}

/** The ways to start the child, best first. `checkout` is the top of this copy of the repository. */
function findLaunchers(project, checkout) {
  const [bound, glmem, uv] = [installedCommand(), findProgram("glmem"), findProgram("uv")];
  // The environment is kept in the copy, so that only the first start needs the network.
  const byUv = [uv, "run", "--quiet", "--no-dev", "python", ...BRIDGE, project];
  return [
    bound && fs.existsSync(bound[0]) && { command: bound, cwd: project },
    glmem && { command: [glmem, "bridge"], cwd: project, env: { PYTHONPATH: undefined, PYTHONUTF8: "1" } },
    // Not in the project, whose own uv.toml could name any package index.
    uv && { command: byUv, cwd: checkout, env: { UV_PROJECT_ENVIRONMENT: ".venv" }, mayDownload: true },
  ].filter(Boolean);
}

module.exports = { findLaunchers };
