/** Fuzzes a whole peer: input that decodes must do no harm behind the decoder either. */
import { readPacket, writeFrameHeader } from '../../packages/core/src/wire/packet.ts';
import { range } from '../sim/fixtures.ts';
import { estimateRetainedMemory } from '../soak/retained-memory.ts';
import { withInterceptor, encodeWith } from './corpus.ts';
import { Game } from './game.ts';

/** The inputs of host 0 that are mutated, and how many runs of each go with 100,000 inputs for the decoders. */
export const FUZZ_TARGETS = { packet: 8, forgery: 8, unicast: 10, serverMessage: 40, clientMessage: 40 };

const MUTANTS_PER_FRAME = 4;
const ROUND_COUNT = 4;
const MAX_RETAINED_BYTES = 4 * 2 ** 20;

/** Throws at the first fault. Gives the number of mutants. */
export async function fuzzLivePeer(seed, mutator, target) {
  const errors = [];
  const recent = [];
  let isInjecting = false;
  let mutants = 0;

  /** Frames are numbered anew, or most would be dropped as late. */
  function injectMutatedFrames(bytes, deliver, link) {
    const { header, records } = readPacket(bytes, 0);
    const encodeHeader = (number) =>
      encodeWith((writer) => header && writeFrameHeader(writer, { ...header, number }));
    const body = bytes.subarray(encodeHeader(0).length);
    const send = (mutant) => {
      const number = header && (link.number = (link.number ?? 0) + 1);
      deliver(new Uint8Array(Buffer.concat([encodeHeader(number), mutant])));
    };
    // The victim forwards mutants, and those that come back must not be mutated again.
    const isMutable = records.filter(({ kind }) => kind === 'message').length <= 3;
    for (let i = 0; isInjecting && isMutable && i < MUTANTS_PER_FRAME; i++) {
      let mutant;
      // The few that fail to decode are covered by the decoder fuzzer, and would only get the link closed.
      for (let tries = 0; tries < 50 && !mutant; tries++)
        mutant = keepIfDecodable(encodeHeader(1), mutator.bytes(body, recent));
      if (!mutant) break;
      send(mutant);
      mutants++;
    }
    send(body);
  }

  function intercept(kind, message, deliver, link) {
    if (kind === 'serverMessage' && message.code === 'server-busy') errors.push(new Error(message.message));
    if (kind !== (target === 'forgery' ? 'packet' : target)) return deliver(message);
    if (recent.push(message) > 100) recent.shift();
    if (kind === 'packet') return injectMutatedFrames(message, deliver, link);
    if (!isInjecting || mutator.random() < 0.6) return deliver(message);
    mutants++;
    deliver(kind === 'unicast' ? mutator.bytes(message, recent) : mutator.json(message, recent));
  }

  /** A peer that could be induced to send a malformed packet could be made to get banned. */
  function isDecodable(bytes) {
    try {
      return readPacket(bytes, 0);
    } catch (cause) {
      errors.push(new Error(`an honest peer sent ${Buffer.from(bytes).toString('hex')}: ${cause.message}`));
    }
  }

  function platform(real, host) {
    const watched = {
      ...real,
      reportError: (error) => errors.push(error),
      warn() {},
      connectToPeer: (options, handlers) =>
        real.connectToPeer(options, {
          ...handlers,
          onMessage: (bytes) => isDecodable(bytes) && handlers.onMessage(bytes),
        }),
    };
    if (host !== 0) return watched;
    // A peer can sign anything. A victim that accepts every signature simulates neighbours that do so.
    const verify = (...args) =>
      isInjecting && target === 'forgery' ? Promise.resolve(true) : real.verify(...args);
    return { ...withInterceptor(watched, intercept), verify };
  }

  const game = new Game({ seed, jitterMs: 5 }, platform, mutator);
  const { sim } = game;
  const [joining] = range(6, () => game.join(mutator.below(150), mutator.below(100)));
  await game.run(400);
  const victim = await joining;
  isInjecting = true;
  for (let round = 0; round < ROUND_COUNT; round++) {
    // Little passes between a peer and the server, but for joining.
    if (target.endsWith('Message')) restartServer(sim);
    await game.run(3000, target === 'unicast' ? 10 : 1);
    const { bytes } = estimateRetainedMemory(victim, { includeClosures: round === ROUND_COUNT - 1 });
    if (bytes > MAX_RETAINED_BYTES) errors.push(new Error(`the victim holds ${bytes} bytes`));
  }
  isInjecting = false;
  await expectRecovery(sim, game, victim).catch((error) => errors.push(error));
  if (errors.length > 0)
    throw new Error(`${target}, live seed ${seed}: ${errors[0].message}`, { cause: errors[0] });
  return mutants;
}

function restartServer(sim) {
  sim.stopServer();
  sim.startServer();
}

function keepIfDecodable(header, body) {
  try {
    readPacket(Buffer.concat([header, body]), 0);
    return body;
  } catch {
    return undefined;
  }
}

/** The victim may have banned its old neighbours. It must still work with a new one. */
async function expectRecovery(sim, game, victim) {
  for (const { world } of game.players) if (world !== victim) void world.leave();
  sim.setNetwork({ canLink: undefined });
  restartServer(sim);
  await sim.run(15_000);
  const joining = game.join(victim.position.x, victim.position.y);
  await sim.run(6000);
  const newcomer = await joining;
  const visibleIds = [...victim.peers.keys()];
  if (visibleIds.join() !== newcomer.id)
    throw new Error(`the victim lists [${visibleIds}], not ${newcomer.id}`);
  const [response] = await Promise.all([newcomer.request(victim.id, 'echo', 'alive'), sim.run(15_000)]);
  if (response !== 'alive') throw new Error(`the victim answers ${response}`);
}
