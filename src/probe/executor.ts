import { type ChildProcessByStdio, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { driverName, type HeapSpace, LINKS, type Link } from "../allocator-model/model.ts";
import { UserError } from "../errors.ts";
import { type Artefact, ONLY_LIBC, sourcesIn, WITHOUT_CPP_RUNTIME } from "../launch/collectors/artefacts.ts";
import { ensureBuilt } from "../launch/collectors/build.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import type { Progress } from "../progress.ts";
import type { Driver, Reading } from "./driver.ts";

export function probeExecutor(): Artefact {
  return {
    file: "tidemark-probe",
    sources: [...sourcesIn("collectors/probe"), join(PACKAGE_ROOT, "collectors/cuda/usage/nvml.h")],
    compileFlags: WITHOUT_CPP_RUNTIME,
    linkFlags: ONLY_LIBC,
  };
}

function explain(call: string, error: string, device: number): string {
  const known: Record<string, string> = {
    NO_DRIVER: "there is no NVIDIA driver here; run the probe on the GPU's machine",
    OLD_DRIVER: `this driver lacks ${call}; the probe needs one for CUDA 12 or later`,
    CUDA_ERROR_NO_DEVICE: "the driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
    CUDA_ERROR_INVALID_DEVICE: `there is no GPU ${device}; they count from 0, among those in CUDA_VISIBLE_DEVICES`,
    CUDA_ERROR_OUT_OF_MEMORY: `GPU ${device} or its host ran out of memory in ${call}; probe it when it is idle`,
  };
  return known[error] ?? `${call} failed on GPU ${device} with ${error}; check that other CUDA programs run on it`;
}

/** A real card, through the program in collectors/probe. One request at a time. */
export class Executor implements Driver {
  private readonly replies: AsyncIterator<string>;

  private constructor(
    private readonly child: ChildProcessByStdio<Writable, Readable, null>,
    private readonly device: number,
  ) {
    this.replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    // Its death shows as the end of its replies.
    child.on("error", () => {});
    child.stdin.on("error", () => {});
  }

  static async start(device: number, progress: Progress): Promise<Executor> {
    const [program] = await ensureBuilt([probeExecutor()], progress);
    // A tool that is injected into CUDA takes device memory of its own.
    const { CUDA_INJECTION64_PATH: _, ...env } = process.env;
    return new Executor(spawn(program!, [String(device)], { env, stdio: ["pipe", "pipe", "inherit"] }), device);
  }

  close(): void {
    this.child.stdin.end();
  }

  async card(): ReturnType<Driver["card"]> {
    const [card, release, cudaVersion] = (await this.ask("card")).split("\t");
    return { card: card!, driver: driverName(release!, Number(cudaVersion)) };
  }

  async users(): ReturnType<Driver["users"]> {
    const [usedBytes, processCount] = (await this.numbers("users")).map((value) => (value < 0 ? null : value));
    return { usedBytes: usedBytes ?? null, processCount: processCount ?? null };
  }

  async startContext(): ReturnType<Driver["startContext"]> {
    const [usedBytes, totalBytes] = await this.numbers("context");
    return { usedBytes: usedBytes!, totalBytes: totalBytes! };
  }

  async allocate(space: HeapSpace, bytes: number): ReturnType<Driver["allocate"]> {
    const [before, after, address] = await this.numbers(`allocate ${space} ${bytes}`);
    return { before: before!, after: after!, address: address! };
  }

  async free(space: HeapSpace, address: number): Promise<Reading> {
    const [before, after] = await this.numbers(`free ${space} ${address}`);
    return { before: before!, after: after! };
  }

  async timeCopy(link: Link, bytes: number): Promise<number> {
    const { direction, hostKind } = LINKS[link];
    return Number(await this.ask(`${direction} ${hostKind ?? "device"} ${bytes}`));
  }

  private async numbers(request: string): Promise<number[]> {
    return (await this.ask(request)).split(" ").map(Number);
  }

  private async ask(request: string): Promise<string> {
    this.child.stdin.write(`${request}\n`);
    const { done, value } = await this.replies.next();
    if (done) throw new UserError("the probe's CUDA process died; check that other CUDA programs run here");
    const [word, call, error] = value.split(" ");
    if (word === "error") throw new UserError(explain(call!, error!, this.device));
    return value;
  }
}
