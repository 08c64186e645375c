// For tools that read the collectors' sources, such as clang-tidy.
import { cppHeader } from "../src/capture/cpp-header.ts";

process.stdout.write(cppHeader());
