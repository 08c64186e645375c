// Installs the pinned packages unless they are there, so that each npm script works on a fresh clone.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const readPackage = (folder) => {
  const path = `${root}${folder}/package.json`;
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
};

const { dependencies, devDependencies } = readPackage(".");
const pinned = Object.entries({ ...dependencies, ...devDependencies });

if (pinned.some(([name, version]) => readPackage(`node_modules/${name}`).version !== version)) {
  // During `npm install --global` or `npm pack --dry-run`, their settings reach this npm through the environment.
  const locally = ["--global=false", "--location=project", "--dry-run=false", "--prefix", root];
  const words = ["install", ...locally, "--include=dev", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund"];
  // Its output goes to stderr: stdout belongs to the command that the user asked for.
  process.exitCode = spawnSync("npm", words, { cwd: root, stdio: ["ignore", 2, 2] }).status ?? 1;
}
