/** Hears how far a long piece of work has come. */
export type Progress = (step: string, done: number, total: number) => void;
