// Sends a request with the official NATS client and prints its result. Running it again with the same id changes
// nothing more.
//
//   node scale.mjs demo job-812 '{"action":"add","count":2}'
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

// How a source or an id stands in a subject.
const token = (text) =>
  /^[A-Za-z0-9_-]{1,128}$/.test(text) ? text : `~${createHash("sha256").update(text).digest("hex").slice(0, 32)}`;

async function scale(connection, group, source, request) {
  // Once this returns, the request is stored. Set no msgID: the id in the body is what makes a repeat harmless.
  await jetstream(connection).publish(`scale.request.${group}.${token(source)}`, JSON.stringify({ ...request, source }));

  // A direct get finds a result that came at any time, and needs no consumer.
  const { direct } = await jetstreamManager(connection, { checkAPI: false });
  const id = request.dryRun ? `${request.id}-dry-run` : request.id;
  const subject = `scale.result.${group}.${token(source)}.${token(id)}.*`;
  for (;;) {
    const message = await direct.getMessage("SCALE_RESULTS", { last_by_subj: subject });
    if (message) return message.json().data;
    await sleep(500);
  }
}

function quit(code, why) {
  console.error(why);
  process.exit(code);
}

const [group, id, body] = process.argv.slice(2);
if (!body || !id || !/^[A-Za-z0-9][\w-]{0,62}$/.test(group)) quit(2, "usage: node scale.mjs GROUP ID REQUEST");
let request;
try {
  request = { ...JSON.parse(body), id };
} catch (error) {
  quit(2, `the request is not JSON: ${error.message}`);
}

try {
  const { NATS_URL = "nats://127.0.0.1:4222", NATS_USER: user, NATS_PASSWORD: pass, SCALER_SOURCE = "default" } = process.env;
  const connection = await connect({ servers: NATS_URL.split(","), user, pass });
  const result = await scale(connection, group, SCALER_SOURCE, request);
  await connection.close();
  console.log(JSON.stringify(result));
  process.exitCode = result.outcome === "completed" ? 0 : 1;
} catch (error) {
  quit(3, `the outcome is unknown, so send it again with the same id: ${error.message}`);
}
