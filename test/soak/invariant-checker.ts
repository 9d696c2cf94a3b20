/** Generates the traffic of a soak, and checks the SDK's invariants under any fault. */
import { AoicastError } from '@aoicast/sim';
import { estimateRetainedMemory, markAsTestHandler } from './retained-memory.ts';

/** Several times what a peer among 20 others retains without faults. */
const MAX_RETAINED_BYTES = 1024 * 1024;
/** No network makes an honest peer's message one of these. */
const FORBIDDEN_DROP_REASONS = [
  'malformed',
  'wrong-version',
  'bad-signature',
  'bad-ticket',
  'invalid',
  'offender',
];
const GHOST_MS = 5000;
/** A player that was frozen processes a leave message only as it resumes. */
const LEAVE_MS = 1000;

export class InvariantChecker {
  violations = [];
  /** How much was checked, to show that a run without a violation was not an empty one. */
  checkCounts = { enters: 0, events: 0, gaps: 0, messages: 0, responses: 0, mismatches: 0 };
  peaks = { links: 0, bytes: 0 };
  playerStates = new Map();

  constructor(pool) {
    this.pool = pool;
    pool.onJoined.add((player, world) => this.watch(player, world));
  }

  /** Players are named by their hosts, and times are virtual. */
  recordViolation(player, text) {
    this.violations.push(`${this.pool.sim.now} ms, host ${this.pool.players.indexOf(player)}: ${text}`);
  }

  watch(player, world) {
    const state = {
      counted: 0,
      sequence: 0,
      mismatches: 0,
      open: new Set(),
      senders: new Map(),
      nowMs: -Infinity,
    };
    this.playerStates.set(player, state);
    const check = (holds, text, { id }) =>
      holds ||
      this.recordViolation(player, `${text}, of host ${this.pool.players.indexOf(this.pool.byId.get(id))}`);
    const getOrAddSender = ({ id }) =>
      state.senders.get(id) ?? state.senders.set(id, { messages: new Set() }).get(id);
    const checkIncreasing = (peer, kind, number) => {
      const senderState = getOrAddSender(peer);
      check(number > (senderState[kind] ?? 0), `${kind} doubled or out of order`, peer);
      senderState[kind] = number;
    };

    const handleEvent = ({ type, peer, data, missed }) => {
      const senderState = getOrAddSender(peer);
      check(Boolean(senderState.isVisible) !== (type === 'enter'), `${type} out of turn`, peer);
      if (type === 'enter') {
        this.checkCounts.enters++;
        Object.assign(senderState, { isVisible: true, due: undefined });
      } else if (type === 'leave') {
        senderState.isVisible = false;
      } else if (type === 'state') {
        checkIncreasing(peer, type, peer.state.sequence);
      } else if (type === 'gap') {
        this.checkCounts.gaps++;
        senderState.due &&= senderState.due + missed;
      } else if (type === 'count') {
        this.checkCounts.events++;
        check(data === (senderState.due ?? data), 'a missing event without a gap', peer);
        checkIncreasing(peer, type, data);
        senderState.due = data + 1;
      } else if (type === 'flash') {
        checkIncreasing(peer, type, data);
      } else if (type === 'message') {
        this.checkCounts.messages++;
        checkIncreasing(peer, 'unicast', data.sequence);
        check(Buffer.compare(data.bytes, createAttachment(data.sequence)) === 0, 'a message changed', peer);
        senderState.messages.add(data.sequence);
      }
    };
    const handleRequest = (sequence, peer) => {
      checkIncreasing(peer, 'unicast', sequence);
      return -sequence;
    };
    world.onAOIEvent(markAsTestHandler(handleEvent));
    world.onRequest('negate', markAsTestHandler(handleRequest));
  }

  /** Has a player send in every way that there is. */
  sendAllKinds(player, recipientId) {
    const { world } = player;
    const state = this.playerStates.get(player);
    const sequence = ++state.sequence;
    this.count(player);
    world.emit('flash', sequence, { reliable: false });
    world.setState({ sequence });
    if (!recipientId) return;
    if (sequence % 2) {
      this.follow(
        player,
        'a send',
        world.send(recipientId, 'message', { sequence, bytes: createAttachment(sequence) }),
        () => this.getSenderState(this.pool.byId.get(recipientId), player)?.messages.has(sequence),
      );
    } else {
      this.follow(player, 'a request', world.request(recipientId, 'negate', sequence), (response) => {
        this.checkCounts.responses++;
        return response === -sequence;
      });
    }
  }

  count(player) {
    player.world.emit('count', ++this.playerStates.get(player).counted);
  }

  getSenderState(receiver, sender) {
    return this.playerStates.get(receiver).senders.get(sender.world.id);
  }

  hasReceivedLastCount(receiver, sender) {
    return this.getSenderState(receiver, sender)?.count === this.playerStates.get(sender).counted;
  }

  /** A call must settle, and either fail with a code or have done what it says. */
  follow(player, name, promise, isDone = () => true) {
    const { open } = this.playerStates.get(player);
    const call = { name };
    open.add(call);
    void promise
      .then(
        (result) => isDone(result) || this.recordViolation(player, `${name} resolved wrongly`),
        (error) => error instanceof AoicastError || this.recordViolation(player, error.stack),
      )
      .then(() => open.delete(call));
  }

  checkSettled(player) {
    for (const { name } of this.playerStates.get(player).open)
      this.recordViolation(player, `${name} never settled`);
  }

  inspect(player, awakeMs) {
    const { world } = player;
    const { sim, options, byId } = this.pool;
    const state = this.playerStates.get(player);
    const { links, openingLinks, drops } = world.stats();
    const linked = [...links, ...openingLinks].map(({ peerId }) => peerId);
    const linkCount = Math.max(linked.length, sim.traffic(world).linksOpen);
    this.peaks.links = Math.max(this.peaks.links, linkCount);
    if (linkCount > options.maxLinks) this.recordViolation(player, `${linkCount} links`);
    if (new Set(linked).size < linked.length) this.recordViolation(player, 'two links to one peer');
    for (const reason of FORBIDDEN_DROP_REASONS)
      if (drops[reason]) this.recordViolation(player, `dropped a message as ${reason}`);
    this.checkCounts.mismatches += (drops.disputed ?? 0) - state.mismatches;
    state.mismatches = drops.disputed ?? 0;
    if (world.now() < state.nowMs) this.recordViolation(player, 'its clock ran backwards');
    state.nowMs = world.now();
    for (const { id, position } of world.peers.values()) {
      if (sim.now - byId.get(id).goneAtMs > GHOST_MS && awakeMs > LEAVE_MS)
        this.recordViolation(player, 'a ghost');
      if (!Number.isFinite(position.x + position.y))
        this.recordViolation(player, 'a position that is no number');
    }
  }

  checkRetainedMemory(player, includeClosures) {
    const { bytes } = estimateRetainedMemory(player.world, { includeClosures });
    this.peaks.bytes = Math.max(this.peaks.bytes, bytes);
    if (bytes > MAX_RETAINED_BYTES) this.recordViolation(player, `holds ${bytes} bytes`);
  }
}

/** Now and then it takes several chunks. */
function createAttachment(sequence) {
  return new Uint8Array(sequence % 15 === 0 ? 40_000 : 10).fill(sequence);
}
