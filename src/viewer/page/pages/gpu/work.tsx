import type { JSX } from "preact";
import { hasWindow } from "../../../metrics.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { ViewCard } from "../../parts/view.tsx";
import { useTimeQuestion } from "../../run.ts";
import { InChosenTime, NoGpuData } from "./common.tsx";

export function WorkPage(): JSX.Element {
  const reply = useAnswer("work", useTimeQuestion());
  const tables = reply.answer;
  if (tables === undefined) return <Pending reply={reply} />;
  if (tables === null) return <NoGpuData title="Kernels and calls" />;
  const isChosen = hasWindow(reply.asked);
  return (
    <>
      <InChosenTime title="Kernels and calls" kinds={["kernel", "call"]} />
      <ViewCard by="kernel" {...tables.kernel} empty={[isChosen ? "No kernel began then" : "No kernel ran"]} />
      <ViewCard by="stream" {...tables.stream} />
      <ViewCard by="call" {...tables.call} help={isChosen ? "Only the calls that were logged one by one" : undefined} />
      <ViewCard by="library-call" {...tables["library-call"]} />
      <ViewCard by="graph" {...tables.graph} />
    </>
  );
}
