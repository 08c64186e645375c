/** How the single file holds its data. */
import type { DatasetName } from "./datasets/index.ts";

export const EMBEDDED_ID = "tidemark-data";

export interface Embedded {
  /** Each dataset and source file under its key: JSON, gzipped, in base 64. */
  entries: Record<string, string>;
  /** The keys of the choices of processes that it has. */
  scopes: string[];
  /** Sentences. */
  leftOut: string[];
  sources: string[];
  /** The state in which it opens. */
  start?: string;
}

/** A dataset that depends on less is found under a shorter key. */
export function datasetKey(name: DatasetName, scope?: string, space?: string): string {
  return JSON.stringify([name, scope, space]);
}

export function sourceKey(file: string): string {
  return JSON.stringify(["source", file]);
}

export function toJson(dataset: unknown): string {
  return JSON.stringify(dataset, (_, value) => {
    if (value instanceof Int32Array) return { $int32: value.join() };
    return value instanceof Float64Array ? { $float64: value.join() } : value;
  });
}

export function fromJson(json: string): unknown {
  const numbers = (text: string): number[] => (text === "" ? [] : text.split(",").map(Number));
  return JSON.parse(json, (_, value) => {
    if (typeof value?.$int32 === "string") return new Int32Array(numbers(value.$int32));
    return typeof value?.$float64 === "string" ? new Float64Array(numbers(value.$float64)) : value;
  });
}
