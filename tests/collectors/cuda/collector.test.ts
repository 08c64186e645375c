// The collector itself, against a simulated driver. It needs CUPTI's headers, but no GPU.
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { findCupti } from "../../../src/launch/cuda/toolkit.ts";
import { compile, compileText, output, record, scratch, TIDEMARK, tidemarkJson } from "../../support/index.ts";
import { buildSimulator, simulatorEnvironment } from "./simulator/build.ts";

const cupti = findCupti();
if (!cupti) console.warn("Skipping the CUDA collector's tests, since CUPTI is missing: install the CUDA toolkit");

const query = (profile: string, sql: string) => tidemarkJson<Record<string, unknown>[]>(["query", profile, sql]);
const warnings = (profile: string) =>
  Object.fromEntries(
    query(profile, "FROM warnings WHERE code LIKE 'cuda%'").map(({ code, message }) => [code, message]),
  );

describe.runIf(cupti)("the CUDA collector", () => {
  const folder = scratch();
  const env = simulatorEnvironment(cupti, folder);
  let program: string;
  const simulate = (script: string, ...flags: string[]) => record([program, script], { env, flags });

  beforeAll(() => {
    program = compile("tests/collectors/cuda/simulator/program.cpp", buildSimulator(cupti!, folder));
  });

  test("stops the records of peer copies before a graph that copies can run, which CUPTI would crash", () => {
    const { profile, stdout } = simulate("graphs");
    expect(stdout).toBe("1\n0\n");
    expect(Object.keys(warnings(profile))).toEqual(["cuda-no-peer-copies"]);
  });

  test("keeps figures per GPU, and joins a peer copy to both its blocks", () => {
    const { profile, status } = simulate("two-devices");
    expect(status).toBe(0);
    expect(query(profile, "SELECT device, name, peak_bytes FROM devices JOIN peaks USING (device) ORDER BY 1")).toEqual(
      [
        { device: 0, name: "Simulated GPU 0", peak_bytes: 1000 },
        { device: 1, name: "Simulated GPU 1", peak_bytes: 3000 },
      ],
    );
    const copies = `SELECT direction, source_device, target_device, source.bytes AS source, target.bytes AS target,
        copy.call_id > target.call_id AS later
      FROM gpu_copies copy JOIN gpu_allocations source ON source.allocation_id = source_allocation_id
        JOIN gpu_allocations target ON target.allocation_id = target_allocation_id`;
    expect(query(profile, copies)).toEqual([
      { direction: "p2p", source_device: 0, target_device: 1, source: 1000, target: 3000, later: true },
    ]);
    expect(query(profile, "SELECT device, name FROM gpu_kernels JOIN gpu_kernel_names USING (kernel_id)")).toEqual([
      { device: 1, name: "step(float*)" },
    ]);
    expect(warnings(profile)).toEqual({});
  });

  test("starts from the variables that `tidemark env` prints", () => {
    const profile = join(scratch(), "env.tidemark");
    const script = 'eval "$("$0" env -o "$1" --trace cuda)" && printenv NVTX_INJECTION64_PATH && exec "$2" two-devices';
    expect(output(["sh", "-c", script, TIDEMARK, profile, program], { env })).toMatch(/libtidemark.*\.so\n$/);
    const { kernels, transfers, spaces } = tidemarkJson(["report", profile]);
    expect([kernels.count, transfers.p2p.bytes, spaces.device.bytes]).toEqual([1, 512, 4000]);
  });

  test("counts thrashing and throttling by managed block", () => {
    expect(tidemarkJson(["top", simulate("contention").profile, "--by", "migration", "--sort", "size"])).toMatchObject([
      { size: 8192, thrashingCount: 2, throttlingCount: 1 },
      { size: 4096, thrashingCount: 0, throttlingCount: 3 },
    ]);
  });

  test("does not count what CUPTI allocates", () => {
    const { profile } = simulate("two-devices");
    const rows = tidemarkJson<{ function: string }[]>(["top", profile, "--space", "heap", "--limit", "0"]);
    expect(rows.map((row) => row.function)).toContain("main");
    expect(
      rows.filter(
        (row) => /simulator::|launch|copyToPeer|twoDevices/.test(row.function) && !/start/.test(row.function),
      ),
    ).toEqual([]);
  });

  test("knows a kernel in an unnamed namespace by its name", () => {
    const count = (pattern: string) =>
      query(simulate("two-devices", "--cuda-include-kernel", pattern).profile, "FROM gpu_kernels").length;
    expect([count("step"), count("ste")]).toEqual([1, 0]);
  });

  test("tells constant variables by their section, unless a large library makes that costly", () => {
    const source = `char weights[64] __attribute__((section(".nv.constant3"))) = {1}; char table[64] = {1};`;
    const MODULE = compileText("module.c", source, ["-c"]);
    const kinds = (more = {}) =>
      query(
        record([program, "variables"], { env: { ...env, MODULE, ...more } }).profile,
        "SELECT kind FROM gpu_variables ORDER BY address",
      ).map(({ kind }) => kind);
    expect(kinds()).toEqual(["constant", "device", "device"]);
    const LD_PRELOAD = compileText("libcublas.c", "int version;", ["-shared", "-fPIC"]);
    expect(kinds({ LD_PRELOAD })).toEqual(["device", "device", "device"]);
  });

  test("counts dropped and unfinished records, and warns of them", () => {
    const { profile } = simulate("losses");
    expect(query(profile, "SELECT lost_count, (SELECT count(*) FROM gpu_kernels) AS kept FROM gpu_recordings")).toEqual(
      [{ lost_count: 41, kept: 1 }],
    );
    expect(warnings(profile)["cuda-dropped"]).toMatch(/^41 records/);
  });

  test("supplies small buffers to a slow GPU, and large ones to a fast one", () => {
    expect(simulate("pace", "--flush-interval", "1h").stdout).toBe("1\n1024\n");
  });

  test("fetches the last records at _exit", () => {
    const { profile } = simulate("quick-exit", "--flush-interval", "1h");
    expect(query(profile, "FROM gpu_kernels")).toHaveLength(1);
  });

  test("passes callbacks on to a program that subscribes, and still sees its allocations", () => {
    const { profile, stdout } = simulate("guest");
    expect(stdout).toBe("2\n");
    expect(query(profile, "FROM gpu_allocations")).toHaveLength(2);
    expect(query(profile, "FROM gpu_kernels")).toHaveLength(1);
    expect(Object.keys(warnings(profile))).toEqual(["cuda-shared"]);
  });

  test.each([
    ["accepts", "guest-v2", "0 0 0 1\n", ["cuda-shared"]],
    ["refuses", "guest-v2-refused", "0 0 39 1\n", ["cuda-profiler-refused", "cuda-shared"]],
  ])(
    "leaves the records to a program that uses the _v2 functions, where CUPTI %s them",
    (_, script, printed, codes) => {
      const { profile, stdout } = simulate(script);
      expect(stdout).toBe(printed);
      expect(query(profile, "FROM gpu_allocations")).toHaveLength(1);
      expect(query(profile, "FROM gpu_kernels")).toHaveLength(1);
      expect(Object.keys(warnings(profile)).sort()).toEqual(codes);
    },
  );

  test("says why when CUPTI refuses it, and lets the program run", () => {
    const { profile, status } = simulate("refused");
    expect(status).toBe(0);
    expect(warnings(profile)["cuda-untraced"]).toMatch(/A_SIMULATED_ERROR, so another profiler or debugger holds it/);
  });

  test("says why when there is no CUPTI to build against", () => {
    const { profile, status } = record([program, "two-devices"], { env: { ...env, TIDEMARK_CUPTI: folder } });
    expect(status).toBe(0);
    expect(warnings(profile)["cuda-untraced"]).toContain(`TIDEMARK_CUPTI names ${folder}`);
  });

  test.each(["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt"])(
    "hands a library call all its arguments, with %s",
    (binding) => {
      const parameters = Array.from({ length: 30 }, (_, i) => `${i % 3 ? "long" : "double"} p${i}`);
      const body = `double cublasMix_v2(${parameters}) { return ${parameters.map((_, i) => `p${i} * ${i}`).join(" + ")}; }`;
      const library = compileText("libcublas.c", body, ["-shared", "-fPIC", "-Wl,-soname,libcublas"]);
      const user = compileText(
        "user.c",
        `#include <stdio.h>
       double cublasMix_v2(${parameters});
       int main() { for (int i = 0; i < 3; i++) printf("%g\\n", cublasMix_v2(${parameters.map((_, i) => i)})); }`,
        [library, binding, `-Wl,-rpath,${join(library, "..")}`],
      );
      const { profile, stdout } = record([user], { env, flags: ["--trace", "cublas"] });
      expect(stdout).toBe("8555\n".repeat(3));
      expect(query(profile, "SELECT name FROM gpu_library_calls")).toEqual(Array(3).fill({ name: "cublasMix" }));
    },
  );

  test.each(["gnu", "sysv"])("sees a library call that dlsym found, through a %s hash table", (style) => {
    const functions = ["cublasOuter_v2", "cublasInner", "cublasLtPrivate", "cublasSkipped"];
    const library = compileText(
      "libcublas.c",
      `int cublasInner(int n) { return n + 1; }
       int cublasOuter_v2(int n) { return cublasInner(n) * 10; }
       int cublasLtPrivate(int n) { return n; }
       int cublasSkipped(int n) { return -n; }`,
      ["-shared", "-fPIC", `-Wl,--hash-style=${style}`],
    );
    const user = compileText(
      "user.c",
      `#include <dlfcn.h>
       #include <stdio.h>
       int main(int count, char** words) {
         void* library = dlopen(words[1], RTLD_LAZY);
         for (int i = 2; i < count; i++) printf("%d ", ((int (*)(int))dlsym(library, words[i]))(i));
       }`,
      ["-ldl"],
    );
    const flags = ["--trace", "cublas", "--cuda-exclude-call", "*Skipped"];
    const { profile, stdout } = record([user, library, ...functions], { env, flags });
    expect(stdout).toBe("30 4 4 -5 ");
    expect(query(profile, "SELECT name FROM gpu_library_calls ORDER BY start_ns")).toEqual([
      { name: "cublasOuter" },
      { name: "cublasInner" },
    ]);
  });
});
