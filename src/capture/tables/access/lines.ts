import { rollup } from "d3-array";
import type { Row, RowSink } from "../../../profile/schema.ts";
import { GpuLines } from "../../../symbols/gpu-lines.ts";
import { kernelId } from "../cuda/names.ts";
import { deviceOf } from "../cuda/process.ts";
import { type AccessProcess, type Traffic, trafficOf } from "./process.ts";

function lineTables({ context }: AccessProcess): Map<number, GpuLines> {
  const pieces = context.capture.all("AccessLineTable");
  const join = (parts: { data: Buffer }[]): GpuLines => new GpuLines(Buffer.concat(parts.map(({ data }) => data)));
  return rollup(pieces, join, ({ code }) => code);
}

/** Sums the instructions of each source line. */
export function addLineRows(process: AccessProcess, sink: RowSink): void {
  const tables = lineTables(process);
  const rows = new Map<string, Row<"access_lines">>();
  for (const instruction of process.context.capture.all("AccessInstruction")) {
    const kernel = process.kernels.get(instruction.kernel);
    if (kernel === undefined) continue;
    const isInBlock = instruction.native !== 0;
    const { file = null, line = null } = tables.get(kernel.code)?.placeAt(instruction.place) ?? {};
    const names = {
      process_id: process.context.id,
      kernel_id: kernelId(kernel.symbol),
      file,
      line,
      space: isInBlock ? instruction.space : null,
      device: isInBlock ? deviceOf(instruction.device) : null,
      stack_id: isInBlock ? process.stackOf(instruction) : null,
    };
    const key = JSON.stringify(names);
    const traffic = trafficOf(instruction);
    const row = rows.get(key);
    if (row === undefined) rows.set(key, { ...names, ...traffic });
    else for (const column of Object.keys(traffic) as (keyof Traffic)[]) row[column] += traffic[column];
  }
  for (const row of rows.values()) sink.add("access_lines", row);
}
