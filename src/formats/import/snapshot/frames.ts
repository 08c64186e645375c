/** The stacks of a memory snapshot: Python's frames, between those of C++. */
import type { Code } from "../trace/code.ts";
import { int, listOf, text } from "../trace/values.ts";

/** The frames that take the stack, and the allocator's own. */
const RECORDER =
  /^(?:torch::(?:unwind|CapturedTraceback|cuda::\(anonymous namespace\)::gather)|c10::cuda::CUDACachingAllocator)/;
/** The backward pass has no Python frames, so its nodes are the nearest thing to the user's lines. */
const AUTOGRAD_NODE =
  /^torch::autograd::(?:generated::(\w+)|(AccumulateGrad|CopyBackwards|CopySlices)|CppNode<(.+)>)::apply\(/;

export class Stacks {
  hasFrames = false;
  private readonly frameIds = new WeakMap<object, number | null>();

  constructor(private readonly code: Code) {}

  /** Frames come innermost first, and the same objects recur. */
  idOf(frames: unknown): number | null {
    const ids: number[] = [];
    for (const frame of listOf(frames)) {
      if (!(frame instanceof Map)) continue;
      let id = this.frameIds.get(frame);
      if (id === undefined) {
        id = this.frameId(frame);
        this.frameIds.set(frame, id);
      }
      if (id !== null) ids.push(id);
    }
    this.hasFrames ||= ids.length > 0;
    return this.code.stackOf(ids);
  }

  private frameId(frame: Map<unknown, unknown>): number | null {
    const name = text(frame.get("name")) || "??";
    const path = text(frame.get("filename")) ?? "";
    const isPython = /\.py$|^<|ipykernel/.test(path);
    if (!isPython && RECORDER.test(name)) return null;
    const node = AUTOGRAD_NODE.exec(name)?.slice(1).join("");
    if (node) return this.code.frame({ kind: "native", function: node, module: "[operator]" });
    const place = { file: path === "" || path === "??" ? null : path, line: int(frame.get("line")) || null };
    return this.code.frame({ kind: isPython ? "python" : "native", function: name, ...place });
  }
}
