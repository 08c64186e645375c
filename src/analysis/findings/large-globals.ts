import { number } from "../../profile/typed-sql.ts";
import { isUsersModule } from "../blame/ownership.ts";
import { variables } from "../host/globals.ts";
import { formatBytes, MiB } from "../units.ts";
import type { Found, Rule } from "./finding.ts";

export const largeGlobals: Rule = async (selection) => {
  const heapBytes = await selection.database.value(
    number("max(peak_bytes)").orNull,
    "FROM selected_peaks WHERE space = 'heap'",
  );
  const large = await variables(selection, Math.max(8 * MiB, Math.ceil((heapBytes ?? 0) / 50)));
  return large
    .filter(({ kind, module }) => kind !== "constant" && isUsersModule(module, selection.options))
    .map(({ name, kind, file, line, module, size, copies, bytes }): Found => {
      const perThread = kind === "tls" && copies > 1;
      return {
        rule: "large-globals",
        space: null,
        processId: null,
        function: name,
        file,
        line,
        module,
        evidence: perThread
          ? `This thread-local variable takes ${formatBytes(size)} in each of ${copies} threads: ${formatBytes(bytes)}.`
          : `This variable takes ${formatBytes(bytes)} in every process, and each page once written stays to the end.`,
        advice: perThread
          ? "Allocate it only in the threads that use it, or share one copy; the saving is for one copy."
          : "Allocate it at the size that the input needs, and free it after use.",
        savingBytes: perThread ? bytes - size : null,
        savingNs: null,
        estimated: false,
      };
    });
};
