export const supervisorRecords = {} as const;
