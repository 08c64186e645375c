import { defineConfig } from "vitest/config";
import quickTests from "./tests/quick.json" with { type: "json" };

export default defineConfig(({ mode }) => ({
  test: {
    // No test may ask the developer's own servers for debug files.
    env: { DEBUGINFOD_URLS: "" },
    include: mode === "quick" ? quickTests : ["tests/**/*.test.ts"],
    globalSetup: "tests/support/global-setup.ts",
    // Most tests wait for one program at a time, so no core need be left free.
    maxWorkers: "100%",
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
}));
