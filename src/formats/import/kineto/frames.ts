/** The frames of a trace of PyTorch's profiler: Python functions, and operators. */
import type { Code, Frame } from "../trace/code.ts";
import type { StagedRow } from "../trace/staging.ts";
import { int } from "../trace/values.ts";

/** The profiler cuts the folders of sys.path off every file, so only a name can tell a library from the user's code. */
const PACKAGES = `torch torchvision torchaudio torchrec torchao triton functorch numpy scipy pandas PIL transformers
  diffusers accelerate peft timm lightning pytorch_lightning lightning_fabric lightning_utilities deepspeed apex fairscale
  flash_attn xformers einops bitsandbytes transformer_engine safetensors tqdm IPython ipykernel`;
const STANDARD_MODULES = `threading runpy contextlib functools typing copy queue enum abc os inspect selectors logging
  collections multiprocessing concurrent asyncio importlib`;

const FOLDERS = new Map([
  ...PACKAGES.split(/\s+/).map((name) => [name, ".../site-packages/"] as const),
  ...STANDARD_MODULES.split(/\s+/).map((name) => [name, ".../lib/python3/"] as const),
]);

/** They only allocate for their caller, as malloc does. */
const ALLOCATING_OPERATOR = /^aten::(?:(?:new_)?empty(?:_like|_strided|_permuted)?|resize_)$/;

type FrameScope = Pick<StagedRow<"scopes">, "kind" | "frame_id" | "root_frame_id">;

/**
 * "train.py(12): step", or without a place "nn.Module: Linear_0" and "<built-in method add of Tensor object at 0x7f>".
 */
function pythonFrame(name: string): Frame {
  const [, file, line, inner] = /^(.{1,4096}?)\((\d+)\): (.*)$/s.exec(name) ?? [];
  if (file === undefined) return { kind: "python", function: name.replace(/ at 0x[\da-f]+>$/i, ">") };
  const folder = FOLDERS.get(file.replace(/(?:\/.*|\.py)$/s, "")) ?? "";
  return { kind: "python", function: inner!, file: folder + file, line: int(line) || null };
}

export function pythonScope(name: string, code: Code): FrameScope {
  return { kind: "frame", frame_id: code.frame(pythonFrame(name)) };
}

/**
 * Without Python frames, the outermost operator is the nearest thing to the user's line, so it counts as their code.
 */
export function operatorScope(name: string, code: Code): FrameScope {
  const frame: Frame = { kind: "native", function: name.replace("autograd::engine::evaluate_function: ", "") };
  return {
    kind: ALLOCATING_OPERATOR.test(name) ? "allocator" : "frame",
    frame_id: code.frame(frame),
    root_frame_id: code.frame({ ...frame, module: "[operator]" }),
  };
}
