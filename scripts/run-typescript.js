// node scripts/run-typescript.js FILE.ts [ARGUMENT...], since Node 20 cannot run TypeScript itself.
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const [entry] = process.argv.splice(2, 1);
// One level below the root, as src/package-root.ts expects.
const outfile = fileURLToPath(new URL(`../.cache/${entry.replaceAll("/", "-")}.mjs`, import.meta.url));
await build({ entryPoints: [entry], outfile, bundle: true, platform: "node", format: "esm", packages: "external" });
await import(pathToFileURL(outfile).href);
