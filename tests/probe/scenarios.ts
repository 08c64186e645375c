const program = (name: string) => `../../../probe/programs/${name}`;

/** The ledger counts other processes, so these are recorded one at a time. */
export const LEDGER_SCENARIOS = {
  ledger: { command: [program("ledger.cu")] },
  ledger_hidden: { command: [program("ledger.cu"), "hidden"] },
  ledger_repeats: { command: [program("repeats.cu")] },
  ledger_train: { command: ["../../../../bench/workloads/train.py"], flags: ["--trace", "cuda-memory"] },
  ledger_resnet: { command: [program("resnet.py")] },
};
