import { type AllocatorModel, type HeapSpace, knownOrNull } from "../../allocator-model/model.ts";
import { UserError } from "../../errors.ts";
import type { Balance, CardState } from "./card-state.ts";
import type { Moment } from "./events.ts";
import { modelTitle } from "./model-words.ts";
import { Replay } from "./replay.ts";

/** The same calls on another card. All of it is modelled. */
export interface Prediction {
  card: string;
  driver: string;
  /** The most that the blocks of each space would really take. */
  realBytes: Record<HeapSpace, number | null>;
  /** The most with that card's context, and with this run's modules, streams and graphs. */
  neededBytes: number | null;
  totalBytes: number | null;
  /** The run did not finish, so the figures are the least that it needs, and it is not known to fit. */
  isLowerBound: boolean;
  fits: boolean | null;
}

export class Predictor {
  private readonly device: Replay;
  private readonly pinned: Replay | undefined;
  private readonly most = { device: 0, pinned: 0, needed: 0 };

  constructor(private readonly model: AllocatorModel) {
    const device = Replay.of(model, "device");
    if (device === undefined) {
      throw new UserError(`the model of ${modelTitle(model)} has unknown sizes; probe that card again when it is idle`);
    }
    this.device = device;
    this.pinned = Replay.of(model, "pinned");
  }

  /** `state` has seen the moment already. Returns what the blocks of each space would take now. */
  apply(moment: Moment, state: CardState, balance: Balance): Prediction["realBytes"] {
    const { most } = this;
    this.device.apply(moment);
    this.pinned?.apply(moment);
    const device = state.requested.device + state.idleStreamPoolBytes + this.device.roundingBytes;
    const pinned = this.pinned ? state.requested.pinned + this.pinned.roundingBytes : null;
    const { tensors, poolCache, allocations, modules, streamsAndGraphs } = balance;
    const needed = tensors + poolCache + allocations + this.device.roundingBytes + modules + streamsAndGraphs;
    most.device = Math.max(most.device, device);
    most.pinned = Math.max(most.pinned, pinned ?? 0);
    most.needed = Math.max(most.needed, needed, device);
    return { device, pinned };
  }

  result(isLowerBound: boolean): Prediction {
    const { model, most } = this;
    const contextBytes = knownOrNull(model.contextBytes);
    const totalBytes = knownOrNull(model.totalBytes);
    const neededBytes = contextBytes === null ? null : contextBytes + most.needed;
    const hasRoom = neededBytes === null || totalBytes === null ? null : neededBytes <= totalBytes;
    return {
      card: model.card,
      driver: model.driver,
      realBytes: { device: most.device, pinned: this.pinned ? most.pinned : null },
      neededBytes,
      totalBytes,
      isLowerBound,
      fits: hasRoom && isLowerBound ? null : hasRoom,
    };
  }
}
