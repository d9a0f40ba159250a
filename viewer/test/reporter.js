// Reports each failure of `node --test`, and then the counts as the project's other test scripts do.

import { inspect } from "node:util";

export default async function* report(events) {
  let [passed, failed] = [0, 0];
  for await (const { type, data } of events) {
    if (type === "test:stderr") yield data.message;
    if (type === "test:pass" && data.nesting > 0) passed += 1;
    if (type !== "test:fail" || data.details.error.failureType === "subtestsFailed") continue;
    failed += 1;
    yield `FAIL ${data.name}\n${inspect(data.details.error.cause ?? data.details.error)}\n\n`;
  }
  yield `${passed} passed, ${failed} failed\n`;
}
