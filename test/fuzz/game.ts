/** A small game whose players send every kind of message. */
import { AoicastError } from '@aoicast/sim';
import { createSimulationWithOverrides } from '@aoicast/sim/simulation';
import { Writer } from '../../packages/base/src/codec/bytes.ts';
import { writeUnsequencedHeader, writeMessageRecord } from '../../packages/core/src/wire/packet.ts';
import { encodePeerMessage } from '../../packages/core/src/wire/peer-message.ts';

/** With mutated input a call may fail, but only with an `AoicastError`. */
function allowCodedError(promise) {
  promise.catch((error) => {
    if (!(error instanceof AoicastError)) throw error;
  });
}

export class Game {
  players = [];

  connections = [];

  constructor(network, wrapPlatform, mutator) {
    const platform = (real, host) => {
      const connectToPeer = (...args) => {
        this.connections.push(real.connectToPeer(...args));
        return this.connections.at(-1);
      };
      return wrapPlatform({ ...real, connectToPeer }, host);
    };
    // Some pairs cannot link, so that relays have work.
    this.sim = createSimulationWithOverrides(
      { ...network, canLink: (a, b) => (a + b) % 4 > 0 },
      { platform },
    );
    this.mutator = mutator;
  }

  /** Resolves to undefined if the join fails. */
  async join(x, y) {
    const joining = this.sim.join({ position: { x, y }, aoiRadius: 100, state: { name: 'bleu é' } });
    allowCodedError(joining);
    const world = await joining.catch(() => undefined);
    if (!world) return undefined;
    world.onRequest('echo', (data) => data);
    world.onAOIEvent(({ peer: { position } }) => {
      if (!Object.values(position).every(Number.isFinite))
        throw new Error(`a peer is at ${JSON.stringify(position)}`);
    });
    const { port } = world.openService('notes', (port) => ({ port, receive() {} }));
    this.players.push({ world, port, x, y });
    return world;
  }

  async run(durationMs, actsPerFrame = 1) {
    const { sim, mutator } = this;
    for (const endMs = sim.now + durationMs; sim.now < endMs; await sim.run(50)) {
      const playing = this.players.filter(({ world }) => world.status !== 'left');
      playing.forEach(({ world, x, y }, i) => {
        const angle = Math.floor(sim.now / 700) + sim.now / 1000;
        const extras = i % 2 ? { z: angle, heading: angle } : {};
        if (i % 3 < 2) world.move({ x: x + 9 * Math.cos(angle), y: y + 9 * Math.sin(angle), ...extras });
      });
      for (let i = 0; i < actsPerFrame && playing.length > 0; i++) this.act(mutator.pick(playing), playing);
    }
  }

  /** Only a false digest makes a peer sign its heartbeats. */
  sendMismatch(world) {
    const digest = { x: 1e6, y: 1e6, z: 9, count: 0 };
    const mismatch = {
      origin: world.id,
      hopsLeft: 3,
      atMs: Math.round(world.now()),
      digests: [digest, digest],
    };
    const writer = new Writer();
    writeUnsequencedHeader(writer);
    writeMessageRecord(writer, encodePeerMessage({ kind: 'mismatch', ...mismatch }));
    this.mutator.pick(this.connections)?.sendUnreliable(writer.finish());
  }

  act(player, playing) {
    const { mutator } = this;
    const { world, port } = player;
    const data = mutator.pick([
      undefined,
      7,
      '\0text',
      { a: [1.5, null, { b: Uint8Array.of(1, 2) }], c: 'é' },
    ]);
    const to = mutator.pick([...world.peers.keys()]);
    const rare = [
      () => allowCodedError(world.teleport({ x: (player.x = mutator.below(200)), y: player.y })),
      () => allowCodedError(world.send(to, 'long', new Uint8Array(20_000))),
      () => world.emit('long', new Uint8Array(2000)),
      () => mutator.random() < 0.3 && this.sendMismatch(world),
      () => port.hold([mutator.pick(playing).world.id]),
    ];
    mutator.pick([
      () => world.emit('say', data),
      () => world.emit('whisper', data, { radius: 30, reliable: false }),
      () => world.setState({ data }),
      () => allowCodedError(world.send(to, 'unicast', data)),
      () => allowCodedError(world.request(to, mutator.pick(['echo', 'unheard of']), data)),
      () => port.send(mutator.pick([...port.neighbours.keys()]), Uint8Array.of(1, 2, 3)),
      mutator.pick(rare),
    ])();
  }
}
