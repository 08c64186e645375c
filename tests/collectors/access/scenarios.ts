const program = (name: string) => `../../access/programs/${name}`;
const EXAMPLE = "../../../../examples/cuda/waste.cu";

const traced = (command: string[], ...flags: string[]) => ({ command, flags: ["--trace", "kernel-access", ...flags] });

/** Runs on a GPU under `--trace kernel-access`. They are recorded and kept with those of tests/collectors/cuda. */
export const ACCESS_SCENARIOS = {
  access_blocks: traced([program("blocks.cu")]),
  access_filtered: traced([program("blocks.cu")], "--cuda-exclude-kernel", "strided"),
  access_every: traced([program("blocks.cu")], "--access-every", "2"),
  access_patterns: traced([program("patterns.cu")]),
  access_engines: traced([program("engines.cu")]),
  access_kinds: traced([program("kinds.cu")]),
  access_killed: traced([program("kinds.cu"), "kill"]),
  access_launches: traced([program("launches.cu")]),
  access_sound: traced([program("sound.cu")]),
  access_sorting: traced([program("sorting.cu")]),
  access_children: traced([program("children.cu")]),
  access_subtle: traced([program("subtle.cu")]),
  access_refused: traced([program("subtle.cu"), "refused"]),
  access_tensors: traced([program("tensors.py")]),
  access_hidden_tensors: traced([program("tensors.py"), "hidden"]),
  access_waste: traced([EXAMPLE]),
  access_waste_unused: traced([EXAMPLE, "unused"]),
  access_waste_oversized: traced([EXAMPLE, "oversized"]),
  access_waste_early: traced([EXAMPLE, "early"]),
  access_waste_late: traced([EXAMPLE, "late"]),
  access_waste_idle: traced([EXAMPLE, "idle"]),
  access_waste_all: traced([EXAMPLE, "all"]),
};

/** Where these do not compile, they are skipped. */
export const NEEDS: Record<string, string> = { access_engines: "compute capability 9.0", access_launches: "CUDA 13" };
