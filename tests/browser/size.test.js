import assert from "node:assert/strict";
import { test } from "node:test";
import { firstLoadBytes } from "./harness.js";

// The goal is 500 kB, which the page does not meet. This keeps it from growing unnoticed.
const MOST_BYTES = 1_200_000;

test("a release build's first load has not grown", async () => {
  const bytes = await firstLoadBytes();
  assert(bytes <= MOST_BYTES, `${bytes} bytes gzipped`);
});
