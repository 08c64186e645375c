import { useMemo } from "preact/hooks";
import type { Answer } from "../../../queries/index.ts";
import { useAnswer } from "../../client.ts";

export interface Notes {
  findings: Answer<"findings">;
  copies: Answer<"copyLines">;
  numa: Answer<"numaLines"> | undefined;
}

/** The findings, the GPU's copies and the NUMA figures that are blamed on a file, over the whole run. */
export function useNotes(file: string): Notes {
  const copies = useAnswer("copyLines").answer;
  const findings = useAnswer("findings").answer;
  const numa = useAnswer("numaLines").answer;
  return useMemo(() => {
    const isHere = (place: { file: string | null }): boolean => place.file === file;
    return {
      findings: findings?.filter(isHere) ?? [],
      copies: copies?.filter(isHere) ?? [],
      numa: numa && { ...numa, lines: numa.lines.filter(isHere) },
    };
  }, [findings, copies, numa, file]);
}
