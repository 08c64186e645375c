import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

/** The folder that holds package.json. This file is one level below it, in src/ and when bundled into dist/. */
export const PACKAGE_ROOT: string = dirname(dirname(fileURLToPath(import.meta.url)));
