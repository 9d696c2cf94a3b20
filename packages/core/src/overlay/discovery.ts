/**
 * Bootstraps into the overlay near the local position: on a join, after a jump, and after losing many links at
 * once. It requests contacts from the server and sends a position lookup through the overlay, so either
 * suffices. From the first link on, route advertisements reveal the other peers.
 */
import { getDistance, type PeerId, type Point } from '@aoicast/base';
import type { DialStage } from '../metrics/stats.ts';
import type { LocalTopology } from '../multicast/local-topology.ts';
import type { PeerTable } from '../multicast/peer-table.ts';
import type { TrackedPeer } from '../multicast/tracked-peer.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Dial, Dialer } from '../transport/dialer.ts';
import type { Link } from '../transport/link.ts';
import type { LinkSet } from '../transport/link-set.ts';
import type { SignalPath } from '../transport/signaller.ts';
import { encodePeerMessage, type PositionLookup } from '../wire/peer-message.ts';
import { MAX_REFERRALS } from '../wire/signal.ts';
import type { Contact } from '../wire/signaling.ts';
import { MAX_ROUTE_HOPS, type OverlayRouter } from './overlay-router.ts';
import type { SignalingClient } from './signaling-client.ts';

const ROUND_MS = 2500;
const MAX_ROUND_MS = 15_000;
const LOOKUP_TIMEOUT_MS = 1500;
/** Link losses this close together count as one failure. */
const LOSS_WINDOW_MS = 5000;
/** A link that has been silent for this long has missed several probes. */
const SILENT_MS = 2000;
/** A partition can outlast the first round. */
const ROUNDS_AFTER_LOSS = 4;
/** After this many rounds, their interval approaches the time that a dial takes to fail. */
const ROUNDS_BEFORE_BACKOFF_RESET = 5;
/** Each contact tracks only its own area, so it takes a few to cover the AOI. */
const MAX_CONTACT_DIALS = 3;
/** With a `maxLinks` this low, a group can use all its links internally. */
const LOW_LINK_LIMIT = 3;
/** A server that has just restarted returns only other new peers. So a group this small runs a few more rounds. */
const SMALL_GROUP = { others: 3, rounds: 4 };
/** Peers that join different nodes of a cluster at once may each be told that the world is empty. */
const EMPTY_WORLD_ROUNDS = 2;
/** The longest round of a peer with no link, which bounds how long `'isolated'` outlasts the other players. */
const MAX_UNLINKED_ROUND_MS = 5000;
/** A dialler is referred only to a peer that is this much nearer. */
const REFERRAL_GAIN_RADII = 0.1;

export class Discovery {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly topology: LocalTopology;
  private readonly links: LinkSet;
  private readonly dialer: Dialer;
  private readonly router: OverlayRouter;
  private readonly server: SignalingClient;
  /** The remaining rounds in which every unknown contact is dialled. */
  private rounds = 0;
  private roundAtMs = Infinity;
  private roundsWithCandidates = 0;
  private smallGroupRounds = SMALL_GROUP.rounds;
  private emptyWorldRounds = EMPTY_WORLD_ROUNDS;
  private backoffResetAtMs = -Infinity;
  /** An outbound dial to a contact has opened. Inbound links do not count. */
  private isBootstrapped = false;
  private hadLinks = false;
  private hasWarned = false;
  private lookupDeadlineMs = -Infinity;
  private lossesAtMs: number[] = [];
  private readonly contactDials = new Set<PeerId>();

  constructor(
    context: PeerContext,
    peers: PeerTable,
    topology: LocalTopology,
    links: LinkSet,
    dialer: Dialer,
    router: OverlayRouter,
    server: SignalingClient,
  ) {
    this.context = context;
    this.peers = peers;
    this.topology = topology;
    this.links = links;
    this.dialer = dialer;
    this.router = router;
    this.server = server;
  }

  /** Whether a request is pending, or a contact is being dialled. */
  isSearching(nowMs: number): boolean {
    return this.server.isLocating || nowMs < this.lookupDeadlineMs || this.contactDials.size > 0;
  }

  handleJump(nowMs: number): void {
    this.isBootstrapped = false;
    this.search(nowMs);
  }

  private search(nowMs: number): void {
    this.roundAtMs = nowMs + ROUND_MS;
    this.server.locate();
    if (this.isBootstrapped && this.rounds === 0) return;
    const { x, y } = this.topology.localPeer;
    const lookup: PositionLookup = { kind: 'lookup', from: this.context.id, hopsLeft: MAX_ROUTE_HOPS, x, y };
    const first = this.findNearestLink(lookup, Infinity);
    first?.sendMessage(encodePeerMessage(lookup), 'now');
    if (first) this.lookupDeadlineMs = nowMs + LOOKUP_TIMEOUT_MS;
  }

  /** A server that has restarted may have put new peers into a separate overlay. */
  handleReconnect(): void {
    this.rounds = Math.max(this.rounds, 1);
  }

  handleContacts(contacts: Contact[], nowMs: number): void {
    // With no link, peers that seem alive are only waiting to time out.
    const isAlone = this.links.all.length === 0;
    if (isAlone) this.isBootstrapped = false;
    const isKnown = (peer: TrackedPeer | undefined): boolean | undefined =>
      this.rounds > 0 ? peer?.isReachable(nowMs) : peer?.isAlive(nowMs);
    const unknownContacts = contacts.filter(
      ({ id }) => isAlone || (!isKnown(this.peers.get(id)) && !this.links.get(id)),
    );
    this.warnIfLinkLimitReached(unknownContacts);
    const isSmallGroup = this.peers.others.length <= SMALL_GROUP.others;
    const dialsAnyContact = this.rounds > 0 || !this.isBootstrapped || isSmallGroup;
    const randomContact = contacts.length > MAX_CONTACT_DIALS + 1 ? contacts.at(-1) : undefined;
    const dialCandidates = dialsAnyContact
      ? unknownContacts.filter((contact) => contact !== randomContact)
      : this.findPartitionedContacts(unknownContacts);
    // Backoff from every contact would otherwise last long after the local network has recovered.
    if (
      isAlone &&
      this.roundsWithCandidates >= ROUNDS_BEFORE_BACKOFF_RESET &&
      nowMs - this.backoffResetAtMs >= MAX_ROUND_MS
    ) {
      this.backoffResetAtMs = nowMs;
      for (const { id } of dialCandidates) this.dialer.backoff.endWait(id, nowMs);
    }
    this.dialContacts(
      dialCandidates.map(({ id }) => id),
      'server',
      dialsAnyContact ? MAX_CONTACT_DIALS : 1,
    );
    // After a partition, all the nearest contacts may be on the local side of it.
    const isRecoveringFromPartition =
      this.lossesAtMs.length > 0 || (!this.isBootstrapped && this.roundsWithCandidates > 0);
    if (
      dialsAnyContact &&
      isRecoveringFromPartition &&
      randomContact &&
      unknownContacts.includes(randomContact)
    ) {
      this.dialContacts([randomContact.id], 'server', 1);
    }

    // The search ends only with a response that has no unknown contact, since the linked ones may be
    // partitioned too.
    this.rounds = Math.max(0, this.rounds - 1);
    this.roundsWithCandidates = dialCandidates.length > 0 ? this.roundsWithCandidates + 1 : 0;
    this.isBootstrapped ||= dialCandidates.length === 0;
    const maxWaitMs = isAlone ? MAX_UNLINKED_ROUND_MS : MAX_ROUND_MS;
    const waitMs = Math.min(maxWaitMs, ROUND_MS * Math.max(1, this.roundsWithCandidates - 2));
    const needsNextRound =
      this.rounds > 0 ||
      dialCandidates.length > 0 ||
      (isAlone ? this.emptyWorldRounds-- > 0 : isSmallGroup && this.smallGroupRounds-- > 0);
    this.roundAtMs = needsNextRound ? nowMs + waitMs : Infinity;
  }

  handleDialEnded({ peerId }: Dial, outcome: 'opened' | DialStage): void {
    if (this.contactDials.delete(peerId)) this.isBootstrapped ||= outcome === 'opened';
  }

  /** The server's positions are stale, so a tracked peer may be much nearer to the dialler. */
  getReferrals(near: Point, isFull: boolean, nowMs: number): PeerId[] {
    const { localPeer, sites, aoiRadius } = this.topology;
    const gain = REFERRAL_GAIN_RADII * aoiRadius;
    const limit = isFull ? Infinity : getDistance(localPeer, near) - gain;
    // When many join at one position, they must not all be referred to the same peer.
    const getJitter = (): number => (isFull ? this.context.platform.random() * gain : 0);
    return sites
      .filter((peer) => peer.isReachable(nowMs) && getDistance(peer, near) < limit)
      .map((peer) => ({ id: peer.id, range: getDistance(peer, near) + getJitter() }))
      .sort((a, b) => a.range - b.range)
      .slice(0, isFull ? MAX_REFERRALS : 1)
      .map(({ id }) => id);
  }

  handleReferrals({ peerId, path }: Dial, referrals: PeerId[], nowMs: number): void {
    const unknownPeerIds = referrals.filter((id) => !this.peers.get(id)?.isAlive(nowMs));
    const acceptsReferrals =
      !this.isBootstrapped && this.contactDials.has(peerId) && this.contactDials.size < 2 * MAX_CONTACT_DIALS;
    if (acceptsReferrals) this.dialContacts(unknownPeerIds, path === 'server' ? path : { via: peerId }, 1);
  }

  /** A link has closed without a leave message and without draining. */
  handleLinkLoss(nowMs: number): void {
    this.lossesAtMs.push(nowMs);
    if (2 * this.lossesAtMs.length >= this.links.all.length) this.startRounds(nowMs);
  }

  /**
   * Greedy routing: forwards a lookup to the neighbour nearest its target, or responds if none is nearer than
   * the local peer.
   */
  handleLookup(link: Link, lookup: PositionLookup): void {
    this.router.recordReversePath(lookup.from, link);
    const next =
      lookup.hopsLeft > 0 && this.findNearestLink(lookup, getDistance(lookup, this.topology.localPeer));
    if (next) next.sendMessage(encodePeerMessage({ ...lookup, hopsLeft: lookup.hopsLeft - 1 }), 'now');
    else this.router.send(lookup.from, 'lookup-response', new Uint8Array());
  }

  handleLookupResponse(id: PeerId, nowMs: number): void {
    if (nowMs > this.lookupDeadlineMs + MAX_ROUND_MS) return;
    this.lookupDeadlineMs = -Infinity;
    if (this.peers.get(id)?.isReachable(nowMs)) this.isBootstrapped ||= !this.server.isOnline;
    else this.dialContacts([id], 'overlay', 1);
  }

  tick(nowMs: number): void {
    if (this.rounds === 0) this.lossesAtMs = this.lossesAtMs.filter((atMs) => nowMs - atMs < LOSS_WINDOW_MS);
    for (const id of this.contactDials)
      if (!this.dialer.isLinkedOrDialling(id) || this.links.get(id)) this.contactDials.delete(id);
    // Waiting for these links to time out would double the outage.
    const silent = this.links.all.filter(({ receivedAtMs }) => nowMs - receivedAtMs > SILENT_MS);
    if (2 * silent.length > this.links.all.length) this.startRounds(nowMs);
    // Even after a graceful close of the last link, no neighbour remains to advertise other peers.
    if (this.hadLinks && this.links.all.length === 0) this.roundAtMs = nowMs;
    this.hadLinks = this.links.all.length > 0;
    if (nowMs < this.roundAtMs) return;
    if (this.server.isOnline || !this.isBootstrapped) this.search(nowMs);
  }

  private startRounds(nowMs: number): void {
    if (this.rounds >= ROUNDS_AFTER_LOSS - 1) return;
    this.rounds = ROUNDS_AFTER_LOSS;
    this.roundAtMs = nowMs;
  }

  private warnIfLinkLimitReached(unknownContacts: Contact[]): void {
    const { maxLinks, aoiRadius } = this.context.settings;
    const isAtLimit = maxLinks <= LOW_LINK_LIMIT && this.links.all.length >= maxLinks;
    if (this.hasWarned || !isAtLimit || !unknownContacts.some(({ within }) => within <= aoiRadius)) return;
    this.hasWarned = true;
    this.context.platform.warn(
      `A player in the AOI cannot be seen, because all ${maxLinks} links are in use. Raise maxLinks to 6 or more.`,
    );
  }

  /** The unknown contacts that are so near that they would be tracked if both were in one overlay. */
  private findPartitionedContacts(unknownContacts: Contact[]): Contact[] {
    const { localPeer, voronoi, aoiRadius } = this.topology;
    const nearest = Math.min(...voronoi.map((peer) => getDistance(peer, localPeer)));
    return unknownContacts.filter(({ within }) => within < Math.max(aoiRadius, nearest));
  }

  private dialContacts(ids: PeerId[], path: SignalPath, remainingDials: number): void {
    const { x, y } = this.topology.localPeer;
    for (const id of ids) {
      if (remainingDials > 0 && this.dialer.dial(id, path, true, { x, y })) {
        this.contactDials.add(id);
        remainingDials--;
      }
    }
  }

  private findNearestLink(lookup: PositionLookup, closerThan: number): Link | undefined {
    let nearest: Link | undefined;
    for (const peer of this.topology.linked) {
      if (peer.id === lookup.from || !peer.link || getDistance(peer, lookup) >= closerThan) continue;
      nearest = peer.link;
      closerThan = getDistance(peer, lookup);
    }
    return nearest;
  }
}
