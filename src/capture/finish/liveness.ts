import { statSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { errorCode, UserError } from "../../errors.ts";
import { CaptureError, CaptureFile, type CaptureRecord } from "../capture-file.ts";
import { ownIdentity, processState } from "./process-identity.ts";

export interface Capture {
  path: string;
  /** Its process may still write to it, so it must be left as it is. */
  live: boolean;
}

type Writer = CaptureRecord<"Writer">;

interface Header {
  path: string;
  writer: Writer;
  ended: boolean;
}

const HEADER_BYTES = 65536;
/** A capture has no header for a moment after it is created, or for longer as seen over a network. */
const HEADER_GRACE_MS = 60_000;

/** A capture is live until there is proof that its process is gone. */
export function checkLiveness(paths: string[]): Capture[] {
  const own = ownIdentity();
  const headers = paths.map(readHeader);
  const known = headers.filter((header) => header !== undefined);
  const latestImage = latestByKey(known.map(({ writer }) => [processKey(writer), writer.startMonotonicNs]));
  let reaped: Map<string, number> | undefined;

  const isLive = ({ path, writer, ended }: Header): boolean => {
    if (latestImage.get(processKey(writer))! > writer.startMonotonicNs) return false;
    const state = processState(writer, own);
    if (state !== "unseen") return state === "alive";
    if (ended || (writer.bootId !== own?.bootId && predatesThisBoot(path, writer))) return false;
    reaped ??= latestByKey(known.flatMap(childEnds));
    return (reaped.get(processKey(writer)) ?? -1) < writer.startMonotonicNs;
  };
  return paths.map((path, index) => {
    const header = headers[index];
    return { path, live: header ? isLive(header) : mayYetBeRead(path) };
  });
}

function readHeader(path: string): Header | undefined {
  const file = tryRead(path, HEADER_BYTES);
  const writer = file?.first("Writer");
  if (!file || !writer) return undefined;
  return { path, writer, ended: file.first("Process")?.ending === "exit" || Boolean(file.first("Run")?.ended) };
}

function childEnds({ path, writer }: Header): [string, number][] {
  if (writer.role !== "supervisor") return [];
  const ends = [...(tryRead(path)?.all("ChildEnd") ?? [])];
  return ends.map(({ pid, monotonicNs }) => [processKey({ ...writer, pid }), monotonicNs]);
}

/** Undefined for a file that reading the captures will turn into a warning. */
function tryRead(path: string, maxBytes?: number): CaptureFile | undefined {
  try {
    return CaptureFile.read(path, maxBytes);
  } catch (error) {
    if (error instanceof CaptureError || (!(error instanceof UserError) && errorCode(error))) return undefined;
    throw error;
  }
}

/** A file without a header is given up only if it is old, and its contents rather than the system are at fault. */
function mayYetBeRead(path: string): boolean {
  try {
    if (Date.now() - statSync(path).mtimeMs < HEADER_GRACE_MS) return true;
    CaptureFile.read(path, HEADER_BYTES);
    return false;
  } catch (error) {
    return !(error instanceof CaptureError);
  }
}

function predatesThisBoot(path: string, writer: Writer): boolean {
  const modified = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Number.POSITIVE_INFINITY;
  return writer.host === hostname() && modified < Date.now() - uptime() * 1000;
}

function processKey({ host, bootId, pidNamespace, pid }: Writer): string {
  return `${host} ${bootId} ${pidNamespace} ${pid}`;
}

function latestByKey(entries: [string, number][]): Map<string, number> {
  return new Map(entries.sort((a, b) => a[1] - b[1]));
}
