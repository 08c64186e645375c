/** Names again the chains of pointers that start in a binary's variables. */
import { group, sum } from "d3-array";
import { stored, typed } from "../../../profile/typed-sql.ts";
import { Symbolizer } from "../../../symbols/module-symbols.ts";
import { chainNameRow, chainOfKey } from "../../pointer-chains.ts";
import type { Revision } from "./revision.ts";
import type { StoredBinary } from "./stored-code.ts";

const CHAIN = stored("chain_names", "moduleId", "chain", "bytes", "variable", "fields");

type Named = { variable: string | null; fields: string };
const worthOf = (rows: Named[]): number =>
  sum(rows, ({ variable, fields }) => Number(variable !== null) + Number(fields !== ""));

export async function nameChainsAgain(binaries: StoredBinary[], revision: Revision): Promise<void> {
  const known = group(
    await revision.database.select(typed`SELECT ${CHAIN} FROM chain_names`),
    ({ moduleId }) => moduleId,
  );
  const symbolizer = new Symbolizer();
  try {
    for (const { id, identity } of binaries.flatMap(({ modules }) => modules)) {
      const before = known.get(id);
      if (!identity || !before) continue;
      const chains = before.map(({ chain, bytes }) => chainOfKey(chain, bytes));
      const names = await symbolizer.nameChains(identity, chains);
      const after = chains.map((chain, index) => chainNameRow(id, chain, names[index]!));
      if (worthOf(after) <= worthOf(before)) continue;
      const rows = await revision.load((sink) => {
        for (const row of after) sink.add("chain_names", row);
      });
      await revision.replace("chain_names", `module_id = ${id}`, rows.get("chain_names"));
    }
  } finally {
    await symbolizer.close();
  }
}
