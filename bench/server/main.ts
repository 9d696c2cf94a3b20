/** `npm run bench:server -- [--quick] [joins] [latency] [contacts] [relay] [abuse]`. All traffic is loopback. */
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { runAbuse } from './abuse.ts';
import { findContacts } from './contacts.ts';
import { joinAtMaxRate, joinPaced } from './joins.ts';
import { compareRelayWithPeerJs } from './relay.ts';

const SCENARIO_TIMEOUT_MS = 600_000;

const { values, positionals } = parseArgs({
  options: { quick: { type: 'boolean' } },
  allowPositionals: true,
});
const scale = values.quick ? 0.1 : 1;
const scenarios: Record<string, () => Promise<void> | void> = {
  joins: () => joinAtMaxRate(10_000 * scale),
  latency: () => joinPaced(10_000 * scale),
  contacts: findContacts,
  relay: () => compareRelayWithPeerJs(10_000 * scale, 200_000 * scale),
  abuse: () => runAbuse(100_000 * scale, 1000),
};

if (process.platform !== 'linux')
  throw new Error('The clients need all of 127.0.0.0/8, which only Linux gives.');
console.log(
  `Node ${process.version}, ${availableParallelism()} × ${cpus()[0]?.model}, shared with the clients\n`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(scenarios)) {
  const scenario = scenarios[name];
  if (!scenario) throw new Error(`No scenario "${name}". There are: ${Object.keys(scenarios).join(', ')}`);
  const deadline = setTimeout(() => {
    throw new Error(`Scenario "${name}" did not finish`);
  }, SCENARIO_TIMEOUT_MS);
  await scenario();
  clearTimeout(deadline);
}
