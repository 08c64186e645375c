// `npm install --global git+URL` prepares its temporary clone with an inner npm that inherits --global, and so links
// the install folder to the clone. The outer npm then unpacks through that link and deletes the clone, which leaves
// nothing. In between, this puts back a real folder, with the dependencies that the link displaced.
import { cpSync, existsSync, readFileSync, realpathSync, unlinkSync } from "node:fs";

const { npm_config_global_prefix: prefix, npm_package_name: name, _PACOTE_NO_PREPARE_: isInnerNpm } = process.env;
const clone = process.cwd();
const installed = `${prefix}/lib/node_modules/${name}`;

if (
  !isInnerNpm &&
  clone.includes("/_cacache/tmp/git-clone") &&
  existsSync(installed) &&
  realpathSync(installed) === clone
) {
  unlinkSync(installed);
  const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
  for (const [path, { dev }] of Object.entries(packages)) {
    if (path !== "" && !dev && existsSync(path)) cpSync(path, `${installed}/${path}`, { recursive: true });
  }
}
