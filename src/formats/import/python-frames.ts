/** Python frames as PyTorch's profiler names them. */
import type { Frame } from "./trace/code.ts";
import { int } from "./trace/values.ts";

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

/** "train.py(12): step", or without a place "nn.Module: Linear_0" and "<built-in method add of Tensor object at 0x7f>". */
export function scopeFrame(name: string): Frame {
  const [, file, line, inner] = /^(.{1,4096}?)\((\d+)\): (.*)$/s.exec(name) ?? [];
  if (file === undefined) return { kind: "python", function: name.replace(/ at 0x[\da-f]+>$/i, ">") };
  const folder = FOLDERS.get(file.replace(/(?:\/.*|\.py)$/s, "")) ?? "";
  return { kind: "python", function: inner!, file: folder + file, line: int(line) || null };
}
