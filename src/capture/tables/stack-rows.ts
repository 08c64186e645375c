import { idOfPair, idOfText } from "../../profile/ids.ts";
import type { Row, RowSink } from "../../profile/schema.ts";
import { IdSet } from "../id-set.ts";

/** Adds each row of `stacks`, and of the `frames` that need no symbols, once per job. */
export class StackRows {
  private readonly added = new IdSet();

  constructor(private readonly sink: RowSink) {}

  expect(stackCount: number): void {
    this.added.reserve(stackCount);
  }

  stack(parent: number, frame: number): number {
    const id = idOfPair(parent, frame);
    if (this.added.add(id)) this.sink.add("stacks", { stack_id: id, parent_id: parent || null, frame_id: frame });
    return id;
  }

  frame(kind: Row<"frames">["kind"], name: string, file: string | null = null, line: number | null = null): number {
    const id = idOfText(kind, name, file ?? "", line ?? "");
    if (this.added.add(id)) {
      const place = { module_id: null, address: null, function: name, file, line, is_wrapper: null };
      this.sink.add("frames", { frame_id: id, inline_depth: 0, kind, ...place });
    }
    return id;
  }
}
