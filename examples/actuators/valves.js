// An actuator for the channel "valves".  Connects as the PG* variables say.
'use strict';

const { Client } = require('pg');

// A real one would move the valve, and must bear being told twice.
async function carryOut(action, args) {
  if (args.area < 0) throw new Error(`there is no area ${args.area}`);
  console.log(`${action} area ${args.area}`);
  return { opened: args.area };
}

async function serveOne(client) {
  const { rows } = await client.query("SELECT id, action, args FROM deal.claim('valves', 1)");
  if (rows.length === 0) return false;
  const { id, action, args } = rows[0];
  await carryOut(action, args).then(
    (result) => client.query('SELECT deal.ack($1, $2)', [id, JSON.stringify(result)]),
    (error) => client.query('SELECT deal.fail($1, $2)', [id, error.message]));
  return true;
}

async function main() {
  const client = new Client();
  let wake = () => {};
  client.on('notification', () => wake());
  setInterval(() => wake(), 5000);
  await client.connect();
  await client.query('LISTEN valves');
  for (;;) {
    // Before the claim, since a notification can come in with its result.
    const woken = new Promise((resolve) => { wake = resolve; });
    if (!(await serveOne(client))) await woken;
  }
}

main();
