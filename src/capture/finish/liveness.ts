import { statSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { errorCode, UserError } from "../../errors.ts";
import { sizeOf } from "../../profile/folder.ts";
import { CaptureError, CaptureFile, type CaptureRecord, type Room, sharedRoom } from "../capture-file.ts";
import { programOf } from "../census-file.ts";
import { recordedEnding } from "../ending.ts";
import { ownIdentity, processState } from "./process-identity.ts";

/**
 * Only an `ended` capture may be finished. The others must be left as they are: a process on this machine is `running`,
 * one elsewhere is `unseen`, and `silent` once its supervisors have stopped writing, as after a scheduler's SIGKILL.
 */
export type CaptureState = "ended" | "running" | "unseen" | "silent";

export interface Capture {
  path: string;
  state: CaptureState;
  /** Unless it is a supervisor's, or unreadable. The rank is negative for none. */
  program?: { pid: number; rank: number };
}

type Writer = CaptureRecord<"Writer">;

interface Header {
  path: string;
  writer: Writer;
  ending: CaptureRecord<"Process">["ending"];
  program: Capture["program"];
  run: Omit<CaptureRecord<"Run">, "command"> | undefined;
}

const HEADER_BYTES = 65536;
const PAGE_BYTES = 4096;
/** What another host writes can take this long to be seen over a network. */
const NETWORK_DELAY_MS = 60_000;
/** A supervisor writes several times a second, and copies from its scratch folder twice a minute. */
const SILENT_MS = 3 * 60_000;
/** Until then a silent job may only be suspended. */
const ABANDONED_MS = 24 * 3600_000;

/** A capture has not ended until there is proof that its process is gone. */
export function checkLiveness(paths: string[]): Capture[] {
  const own = ownIdentity();
  const room = sharedRoom();
  const headers = paths.map((path) => readHeader(path, room));
  const known = headers.filter((header) => header !== undefined);
  const latestImage = latestByKey(known.map(({ writer }) => [processKey(writer), writer.startMonotonicNs]));
  const onMachine = new Map<string, Header[]>(known.map(({ writer }) => [machineKey(writer), []]));
  for (const header of known) onMachine.get(machineKey(header.writer))!.push(header);
  const reaped = new Map<Header[], Map<string, number>>();

  const wasReaped = (writer: Writer, neighbours: Header[]): boolean => {
    if (!reaped.has(neighbours)) reaped.set(neighbours, latestByKey(neighbours.flatMap(childEnds)));
    return (reaped.get(neighbours)!.get(processKey(writer)) ?? -1) >= writer.startMonotonicNs;
  };
  const stateOf = ({ path, writer, ending, run }: Header): CaptureState => {
    if (ending === "detached") return "ended";
    // A copy from a scratch folder is replaced for as long as its copier lives, even after its own process has ended.
    const isCopy = writer.copiedNs !== 0;
    if (isCopy ? writer.copierPid === 0 : latestImage.get(processKey(writer))! > writer.startMonotonicNs)
      return "ended";
    const keeper = isCopy ? { ...writer, pid: writer.copierPid, kernelStartTime: writer.copierStartTime } : writer;
    const state = processState(keeper, own);
    if (state !== "unseen") return state === "alive" ? "running" : "ended";
    if (writer.bootId !== own?.bootId && predatesThisBoot(path, writer)) return "ended";
    const neighbours = onMachine.get(machineKey(writer))!;
    if (!isCopy && (ending === "exit" || run?.ended || wasReaped(writer, neighbours))) return "ended";
    return stateBySupervisors(writer, neighbours);
  };
  const captures = paths.map((path, index): Capture => {
    const header = headers[index];
    return {
      path,
      program: header?.program,
      state: header ? stateOf(header) : mayYetBeRead(path) ? "unseen" : "ended",
    };
  });
  // A census is read with its process, so it must not be finished before that.
  const states = new Map(captures.map(({ path, state }) => [path, state]));
  return captures.map((each) => ({ ...each, state: states.get(programOf(each.path)) ?? each.state }));
}

/** Whether the file is whole, and says that its writer has ended. No other copy of it can then hold more. */
export function showsItsEnd(path: string): boolean {
  const file = tryRead(path, HEADER_BYTES);
  const writer = file?.first("Writer");
  // The writer counts the bytes in use only when they reach another page, so the rest of that page may be in use too.
  if (!file || !writer || sizeOf(path) < (Math.floor(writer.fileBytes / PAGE_BYTES) + 1) * PAGE_BYTES) return false;
  return (file.first("Process")?.ending ?? "unknown") !== "unknown" || Boolean(file.first("Run")?.ended);
}

/** A capture does not say which run it belongs to, so all the runs of its machine must agree. */
function stateBySupervisors(writer: Writer, neighbours: Header[]): CaptureState {
  const runs = neighbours.flatMap(({ writer, run }) => (run ? [{ ...run, ageMs: ageOf(writer, run.latestNs) }] : []));
  if (runs.length === 0 || runs.some(({ leftOrphans }) => leftOrphans)) return "unseen";
  const ageMs = Math.min(...runs.map((run) => run.ageMs));
  if (runs.some(({ ended }) => !ended)) return ageMs > ABANDONED_MS ? "ended" : ageMs > SILENT_MS ? "silent" : "unseen";
  const { startMonotonicNs } = writer;
  const isCovered = runs.some(({ startNs, latestNs }) => startNs <= startMonotonicNs && startMonotonicNs <= latestNs);
  return isCovered && ageMs > NETWORK_DELAY_MS ? "ended" : "unseen";
}

function ageOf({ startSeconds, startMonotonicNs }: Writer, monotonicNs: number): number {
  return Date.now() - startSeconds * 1000 - (monotonicNs - startMonotonicNs) / 1e6;
}

function readHeader(path: string, room: Room): Header | undefined {
  const file = tryRead(path, HEADER_BYTES, room);
  const writer = file?.first("Writer");
  if (!file || !writer) return undefined;
  const process = file.first("Process");
  const program = process && { pid: writer.pid, rank: process.rank };
  return {
    path,
    writer,
    program,
    ending: recordedEnding(writer, process?.ending ?? "unknown"),
    run: file.first("Run"),
  };
}

function childEnds({ path, writer }: Header): [string, number][] {
  const ends = [...(tryRead(path)?.all("ChildEnd") ?? [])];
  return ends.map(({ pid, monotonicNs }) => [processKey({ ...writer, pid }), monotonicNs]);
}

/** Undefined for a file that reading the captures will turn into a warning. */
export function tryRead(path: string, maxBytes?: number, room?: Room): CaptureFile | undefined {
  try {
    return CaptureFile.read(path, maxBytes, room);
  } catch (error) {
    if (error instanceof CaptureError || (!(error instanceof UserError) && errorCode(error))) return undefined;
    throw error;
  }
}

/** A file without a header is given up only if it is old, and its contents rather than the system are at fault. */
function mayYetBeRead(path: string): boolean {
  try {
    if (Date.now() - statSync(path).mtimeMs < NETWORK_DELAY_MS) return true;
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

const machineKey = ({ host, bootId, pidNamespace }: Writer): string => `${host} ${bootId} ${pidNamespace}`;
const processKey = (writer: Writer): string => `${machineKey(writer)} ${writer.pid}`;

function latestByKey(entries: [string, number][]): Map<string, number> {
  return new Map(entries.sort((a, b) => a[1] - b[1]));
}
