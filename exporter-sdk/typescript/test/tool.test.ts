import assert from "node:assert/strict";
import { once } from "node:events";
import { hostname } from "node:os";
import { beforeEach, test } from "node:test";
import * as spanwarden from "spanwarden";
import {
  ALLOW,
  answers,
  api,
  DENY,
  HANG_UP,
  HOLD,
  requests,
  results,
  spans,
} from "./scripted-server.js";

let pushed: string[];
beforeEach(() => {
  pushed = [];
});

const push = spanwarden.tool("push", ({ branch }: { branch: string }) => {
  pushed.push(branch);
  if (branch === "broken") throw new RangeError("no remote");
  return { pushed: branch };
});
const [main, dev] = [{ branch: "main" }, { branch: "dev" }];

test("an allowed call is asked about, run and traced", async () => {
  const id = await spanwarden.run("ops", (run) =>
    spanwarden.run("sub-agent", async () => {
      spanwarden.reasoning("Tests pass \ud83d");
      assert.deepEqual(await push(dev, { callId: "c1" }), { pushed: "dev" });
      return run.id;
    }),
  );
  const call = { tool: "push", arguments: dev, call_id: "c1", reasoning: "Tests pass \ufffd" };
  const body = { run_id: id, agent: "ops", span_id: spans()[0]?.spanContext().spanId, ...call };
  const place = { host: hostname(), folder: process.cwd() };
  const asked = { url: "/api/v1/gate", token: "Bearer ingest", body: { ...body, ...place } };
  assert.deepEqual(requests, [asked]);
  assert.equal(spans()[0]?.spanContext().traceId, id);
  assert.equal(spans()[0]?.attributes["gen_ai.tool.call.result"], '{"pushed":"dev"}');
});

test("the gate knows a result before the caller does", async () => {
  answers.push(ALLOW, DENY);
  await spanwarden.run({ agent: "ops", task: "Ship it", conversationId: "c7" }, () =>
    spanwarden.run({ agent: "sub-agent", task: "A model's words" }, async () => {
      await push(dev);
      const { span_id: _, ...asked } = requests[0]?.body ?? {};
      assert.deepEqual(results, [{ ...asked, result: '{"pushed":"dev"}', error: false }]);
      await push(main);
      await assert.rejects(push({ branch: "broken" }), RangeError);
    }),
  );
  assert.deepEqual(
    results.map((told) => [told.conversation_id, told.user_message, told.result, told.error]),
    [
      ["c7", "Ship it", '{"pushed":"dev"}', false],
      ["c7", "Ship it", "no remote", true],
    ],
  );
});

test("a denial is the result", async () => {
  answers.push(HOLD, HOLD, { ...DENY, messages: ["Use dev."] });
  assert.equal(await push(main), "Not on main.\n\nMessage from the operator: Use dev.");
  assert.deepEqual(pushed, []);
});

test("a hold waits out a restart, and changed arguments replace the model's", async () => {
  answers.push(HOLD, HANG_UP, { ...ALLOW, arguments_changed: true, arguments: dev });
  await push(main);
  assert.deepEqual(pushed, ["dev"]);
});

test("an aborted wait does not fail open", async () => {
  const waiting = new AbortController();
  answers.push(HOLD, () => {
    waiting.abort();
    return HANG_UP;
  });
  await assert.rejects(push(main, { signal: waiting.signal }));
  assert.deepEqual(pushed, []);
});

test("words for the model outlive a call that threw", async () => {
  answers.push({ ...ALLOW, hint: "Try another way." });
  await spanwarden.run("ops", async () => {
    await assert.rejects(push({ branch: "broken" }), /no remote/);
    assert.equal(await push(dev), '{"pushed":"dev"}\n\nTry another way.');
    assert.deepEqual(await push(dev), { pushed: "dev" });
  });
  assert.equal(spans()[0]?.attributes["error.type"], "RangeError");
});

test("a stop holds even if it is caught", async () => {
  answers.push({ ...DENY, stop: true });
  await spanwarden.run("ops", async () => {
    await assert.rejects(push(main), spanwarden.RunStopped);
    await assert.rejects(push(dev), spanwarden.RunStopped);
    await assert.rejects(spanwarden.step("next", String), spanwarden.RunStopped);
    await assert.rejects(spanwarden.modelCall("gpt-5", String), spanwarden.RunStopped);
  });
  assert.deepEqual(pushed, []);
  const denied = spans().map((span) => span.attributes["spanwarden.tool.denied"]);
  assert.deepEqual(denied, [true, true, undefined]);
  assert.equal(spans().at(-1)?.attributes["spanwarden.outcome"], "incomplete");
});

test("an absent gate fails as configured", async () => {
  answers.push(HANG_UP, [503, ""], HANG_UP);
  await push(dev);
  await push(dev);
  spanwarden.spanProcessor({ api, fail: "closed" });
  assert.match(String(await push(main)), /cannot be reached/);
  assert.deepEqual(pushed, ["dev", "dev"]);
});

test("a refusal never fails open", async () => {
  for (const answer of [[401, {}], [403, "<html>"], [413, {}], "<html>", { decision: "maybe" }]) {
    answers.push(answer);
    await assert.rejects(push(main), spanwarden.GateError);
  }
  await assert.rejects(push({ branch: "x".repeat(8 << 20) }), /8 MiB/);
  assert.deepEqual(pushed, []);
});

test("a time-out throws and aborts the tool", async () => {
  let aborted: Promise<unknown> | undefined;
  const slow = spanwarden.tool({ name: "slow", timeoutMs: 10 }, (_: object, { signal }) => {
    aborted = once(signal, "abort");
    return aborted;
  });
  await assert.rejects(slow({}), spanwarden.ToolTimeout);
  assert.ok(await aborted);
});

test("a replay never runs the tool", async () => {
  process.env.SPANWARDEN_REPLAY = api;
  const cases = [
    [{ result: "42" }, "42"],
    [{ result: "42", json: true }, 42],
    [{ result: '{"a":1}' }, { a: 1 }],
    [{ result: "[1]", json: false }, "[1]"],
    [{ result: "[not json" }, "[not json"],
    [{ result: null, error: null, timeout: false }, null],
    [{ result: null, error: "no remote" }, spanwarden.RecordedError],
    [{ result: null, timeout: true }, spanwarden.ToolTimeout],
    [[409, { error: "expected read_file" }], spanwarden.ReplayDiverged],
    [[500, ""], spanwarden.ReplayError],
    [{}, spanwarden.ReplayError],
    [HANG_UP, spanwarden.ReplayError],
  ];
  for (const [answer, expected] of cases) {
    answers.push(answer);
    if (typeof expected === "function") await assert.rejects(push(main), expected);
    else assert.deepEqual(await push(main), expected);
  }
  const call = { url: "/tool", token: undefined, body: { tool: "push", arguments: main } };
  assert.deepEqual(requests, Array(cases.length).fill(call));
  assert.deepEqual(pushed, []);
});

test("experience", async () => {
  answers.push({ text: "Run the tests." }, HANG_UP, [401, {}]);
  assert.equal(await spanwarden.run("ops", () => spanwarden.experience("a&b")), "Run the tests.");
  assert.equal(requests[0]?.url, "/api/v1/experience?agent=ops&task=a%26b");
  assert.equal(await spanwarden.experience("fix"), "");
  await assert.rejects(spanwarden.experience("fix"), spanwarden.GateError);
});

test("a mistyped setting is an error", () => {
  assert.throws(() => spanwarden.spanProcessor({ api: "collector:4320" }), /SPANWARDEN_API/);
  assert.throws(() => spanwarden.spanProcessor({ fail: "shut" as "closed" }), /SPANWARDEN_FAIL/);
});

test("an unknown outcome is no success", async () => {
  const failed = spanwarden.run("ops", (run) => run.finish("No luck", "failed" as "error"));
  await assert.rejects(failed, /not "failed"/);
});
