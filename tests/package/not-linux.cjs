// Preloaded into Node, it takes away what macOS or Windows lacks: /proc, symbolic links, and flushing a read-only file.
const fs = require("node:fs");

// It chooses its binary by the platform.
require("@duckdb/node-bindings");
Object.defineProperty(process, "platform", { value: process.env.PRETEND_PLATFORM });
process.geteuid = process.getuid = undefined;

function refuse(code, syscall) {
  throw Object.assign(new Error(`${code}: ${syscall}`), { code, syscall });
}

for (const name of ["openSync", "readFileSync", "readlinkSync", "statSync"]) {
  const real = fs[name];
  fs[name] = (path, ...rest) => (/^\/(proc|sys)\//.test(path) ? refuse("ENOENT", name) : real(path, ...rest));
}
fs.symlinkSync = () => refuse("EPERM", "symlink");

const { fsyncSync } = fs;
fs.fsyncSync = (file) => {
  try {
    fs.writeSync(file, "");
  } catch {
    refuse("EPERM", "fsync");
  }
  fsyncSync(file);
};
