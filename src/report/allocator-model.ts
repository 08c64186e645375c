import type { AllocatorModel } from "../allocator-model/model.ts";
import { type ModelRow, modelCaveat, modelFacts, modelTables, modelTitle } from "../analysis/gpu-ledger/model-words.ts";
import { type Column, table } from "./table.ts";
import type { Terminal } from "./terminal.ts";
import { harmless, paragraph } from "./text.ts";

export function modelBlocks(terminal: Terminal, model: AllocatorModel): string[][] {
  const caveat = modelCaveat(model);
  const tables = modelTables(model).map(([titles, ...rows]) => {
    const columns = titles!.map((title, at): Column<ModelRow> => ({ title, cell: (row) => row[at]!, text: "whole" }));
    return table(terminal, columns, rows, "  ");
  });
  return [
    [terminal.bold(harmless(modelTitle(model))), ...paragraph(modelFacts(model), terminal.width, "  ")],
    ...tables,
    caveat ? paragraph(`Warning: ${caveat}`, terminal.width) : [],
  ];
}
