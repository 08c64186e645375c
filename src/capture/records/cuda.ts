export const cudaRecords = {} as const;
