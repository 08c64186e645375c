import { existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { errorCode, UserError } from "../errors.ts";
import { makeFolder } from "../make-folder.ts";
import { decodeText } from "../text-file.ts";
import type { AllocatorModel } from "./model.ts";
import { parseModel } from "./parse.ts";

/** A model takes about a kilobyte. */
const LARGEST_FILE = 1 << 20;

export function modelsFolder(): string {
  const { TIDEMARK_MODELS, XDG_DATA_HOME = "" } = process.env;
  if (TIDEMARK_MODELS) return resolve(TIDEMARK_MODELS);
  const data = isAbsolute(XDG_DATA_HOME) ? XDG_DATA_HOME : join(process.env.HOME || homedir(), ".local/share");
  return join(data, "tidemark/allocator-models");
}

export function savedPath(card: string, driver: string): string {
  return join(modelsFolder(), `${`${card}-${driver}`.replace(/[^\w.]+/g, "-").slice(0, 200)}.json`);
}

export function readModel(path: string): AllocatorModel {
  try {
    const status = statSync(path);
    const isPlausible = status.size <= LARGEST_FILE && (status.isFile() || status.isFIFO());
    return parseModel(isPlausible ? decodeText(readFileSync(path)) : "", path);
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
    throw new UserError(`cannot read ${path} (${errorCode(error)}); give a file that \`tidemark probe\` wrote`);
  }
}

/** The model that `probe` saved for a card and driver. One that cannot be read is as good as none, after `complain`. */
export function savedModel(
  card: string,
  driver: string,
  complain: (message: string) => void = () => {},
): AllocatorModel | undefined {
  const path = savedPath(card, driver);
  try {
    return existsSync(path) ? readModel(path) : undefined;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    complain(error.message);
    return undefined;
  }
}

export const modelText = (model: AllocatorModel): string => `${JSON.stringify(model, null, 2)}\n`;

/** Readers see the old model or the new one, never a part. */
export function saveModel(model: AllocatorModel): string {
  const path = savedPath(model.card, model.driver);
  const draft = `${path}.${crypto.randomUUID().slice(0, 8)}`;
  try {
    makeFolder(dirname(path));
    writeFileSync(draft, modelText(model));
    renameSync(draft, path);
    return path;
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    throw new UserError(`cannot write ${path} (${errorCode(error)}); set TIDEMARK_MODELS to another folder`);
  }
}
