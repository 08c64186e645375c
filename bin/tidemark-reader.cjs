#!/usr/bin/env node
// Every command but `run`, for Windows, which has no shell for bin/tidemark.
require("../dist/main.cjs");
