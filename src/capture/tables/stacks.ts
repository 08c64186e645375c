import { basename } from "node:path";
import { idOfPair, idOfText } from "../../profile/ids.ts";
import type { Row, RowSink } from "../../profile/schema.ts";
import type { CaptureFile } from "../capture-file.ts";
import { IdSet } from "../id-set.ts";
import type { JobCode, NativePlace } from "../job-code.ts";

const CUT_NAMES = {
  noUnwindData: "[no unwind data]",
  tooDeep: "[stack too deep]",
  signalHandler: "[signal handler]",
  pythonImport: "[native frames of an import]",
} as const;

/** The collector's frames are hidden anywhere; the `allocator`'s and the `driver`'s at the top of a stack. */
type Role = "plain" | "hidden" | "allocator" | "driver" | "interpreter" | "entry";

interface Frame {
  id: number;
  role: Role;
  place?: NativePlace;
}

interface Node {
  parent: Node | undefined;
  frame: Frame;
  bytes: number;
  /** The stack_id of the native stack that ends here; 0 until it is needed. */
  id: number;
}

function roleOf(place: NativePlace): Role {
  if (place.function === "_PyEval_EvalFrameDefault") return "interpreter";
  if (/^operator new(\[\])?($|\()/.test(place.function)) return "allocator";
  return /^lib(cupti|cuda)[.-]/.test(basename(place.path)) ? "driver" : "plain";
}

const knownFrames = new WeakMap<NativePlace, Frame>();

/** Every rank passes through the same places. */
function frameAt(place: NativePlace): Frame {
  if (!knownFrames.has(place)) knownFrames.set(place, { id: place.id, role: roleOf(place), place });
  return knownFrames.get(place)!;
}

/** Adds each row of `stacks`, and of the `frames` that need no symbols, once per job. */
export class StackRows {
  private readonly added = new IdSet();

  constructor(private readonly sink: RowSink) {}

  stack(parent: number, frame: number): number {
    const id = idOfPair(parent, frame);
    if (this.added.add(id)) this.sink.add("stacks", { stack_id: id, parent_id: parent || null, frame_id: frame });
    return id;
  }

  frame(kind: Row<"frames">["kind"], name: string, file: string | null = null, line: number | null = null): number {
    const id = idOfText(kind, name, file ?? "", line ?? "");
    if (this.added.add(id)) {
      const place = { module_id: null, address: null, function: name, file, line };
      this.sink.add("frames", { frame_id: id, inline_depth: 0, kind, ...place });
    }
    return id;
  }
}

/** The stacks of one capture. Only those that are asked for become rows. */
export class CaptureStacks {
  private readonly nodes = new Map<number, Node>();
  private readonly mixed = new Map<string, number>();

  constructor(
    capture: CaptureFile,
    code: JobCode,
    private readonly rows: StackRows,
  ) {
    const frames = readFrames(capture, code, rows);
    // A node is written after its parent and its frame.
    for (const { ref, parent, frame, bytes } of capture.all("Node")) {
      const known = frames.get(frame) ?? { id: rows.frame("native", "[unknown code]"), role: "plain" };
      this.nodes.set(ref, { parent: this.nodes.get(parent), frame: known, bytes, id: 0 });
    }
  }

  /** With `pastDriver`, the stack ends at the caller of the CUDA driver. */
  stackId(nativeRef: number, pythonRef: number, pastDriver: boolean): number {
    let top = this.nodes.get(nativeRef);
    const isAbove = ({ role }: Frame): boolean => role === "hidden" || role === (pastDriver ? "driver" : "allocator");
    while (top?.parent && isAbove(top.frame)) top = top.parent;
    const python = this.nodes.get(pythonRef);
    if (!python) return this.nativeId(top) || this.rows.stack(0, this.rows.frame("cut", CUT_NAMES.noUnwindData));
    const key = `${nativeRef} ${pythonRef} ${pastDriver}`;
    if (!this.mixed.has(key)) this.mixed.set(key, this.interleavedId(top, python));
    return this.mixed.get(key)!;
  }

  /** The code that a native stack passes through, innermost first. */
  places(nativeRef: number): NativePlace[] {
    const places: NativePlace[] = [];
    for (let node = this.nodes.get(nativeRef); node; node = node.parent) {
      if (node.frame.place) places.push(node.frame.place);
    }
    return places;
  }

  /** The bytes of each frame_id on a thread's deepest stack. */
  frameBytes(ref: number): Map<number, number> {
    const bytes = new Map<number, number>();
    for (let node = this.nodes.get(ref); node; node = node.parent) {
      const { id, role } = node.frame;
      if (role !== "hidden" && node.bytes > 0) bytes.set(id, (bytes.get(id) ?? 0) + node.bytes);
    }
    return bytes;
  }

  private nativeId(top: Node | undefined): number {
    const path: Node[] = [];
    let node = top;
    for (; node && node.id === 0; node = node.parent) path.push(node);
    let id = node?.id ?? 0;
    for (node = path.pop(); node; node = path.pop()) {
      if (node.frame.role !== "hidden") id = this.rows.stack(id, node.frame.id);
      node.id = id;
    }
    return id;
  }

  /**
   * Each native call of the interpreter loop runs the Python frames up to one that is marked as its entry. They are
   * matched from the inside; Python frames that are left over become the root.
   */
  private interleavedId(top: Node | undefined, innermostPython: Node): number {
    const frames: number[] = [];
    let python: Node | undefined = innermostPython;
    for (let native = top; native; native = native.parent) {
      for (let more = native.frame.role === "interpreter"; more && python; python = python.parent) {
        frames.push(python.frame.id);
        more = python.frame.role !== "entry";
      }
      if (native.frame.role !== "hidden") frames.push(native.frame.id);
    }
    for (; python; python = python.parent) frames.push(python.frame.id);
    return frames.reduceRight((parent, frame) => this.rows.stack(parent, frame), 0);
  }
}

function readFrames(capture: CaptureFile, code: JobCode, rows: StackRows): Map<number, Frame> {
  const frames = new Map<number, Frame>();
  const modules = new Map(
    [...capture.all("Module")].map((module) => [module.ref, module.isCollector ? null : code.placesIn(module)]),
  );
  for (const { ref, module, offset } of capture.all("NativeFrame")) {
    const places = modules.get(module);
    const place = places?.get(offset);
    if (places === null) frames.set(ref, { id: 0, role: "hidden" });
    if (place) frames.set(ref, frameAt(place));
  }
  for (const frame of capture.all("PythonFrame")) {
    const id = rows.frame("python", frame.function, frame.file, frame.line > 0 ? frame.line : null);
    frames.set(frame.ref, { id, role: frame.entry ? "entry" : "plain" });
  }
  for (const { ref, reason } of capture.all("CutFrame")) {
    frames.set(ref, { id: rows.frame("cut", CUT_NAMES[reason]), role: "plain" });
  }
  return frames;
}
