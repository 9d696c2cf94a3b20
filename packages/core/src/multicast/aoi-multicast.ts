/** The composition root of AOI-cast: everything that runs over open links, except unicast. */
import {
  extrapolatePosition,
  getDistance,
  isSameMotion,
  MotionEstimator,
  type PeerId,
  type Position,
} from '@aoicast/base';
import type { Listener } from '../runtime/listener.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { JUMP_RADII } from '../topology/tracking-range.ts';
import type { Link } from '../transport/link.ts';
import type { PeerSnapshot } from '../wire/peer-snapshot.ts';
import { ConsistencyChecker } from './consistency-checker.ts';
import { EventReceiver } from './event-receiver.ts';
import type { ForwardingPolicy } from './forwarding-policy.ts';
import { HeartbeatSigner } from './heartbeat-signer.ts';
import { LocalPublisher } from './local-publisher.ts';
import { LocalTopology } from './local-topology.ts';
import { ParentSelector } from './parent-selector.ts';
import { PeerTable } from './peer-table.ts';
import { RouteAdvertiser } from './route-advertiser.ts';
import { SignedHeartbeatReceiver } from './signed-heartbeat-receiver.ts';
import { StateReceiver } from './state-receiver.ts';
import { TicketRenewalHandler } from './ticket-renewal-handler.ts';
import type { TrackedPeer } from './tracked-peer.ts';
import { VisibilityTracker } from './visibility-tracker.ts';

export class AoiMulticast {
  private readonly context: PeerContext;
  readonly peers: PeerTable;
  readonly topology: LocalTopology;
  readonly publisher: LocalPublisher;
  readonly advertiser: RouteAdvertiser;
  readonly parentSelector: ParentSelector;
  readonly events: EventReceiver;
  readonly visibility: VisibilityTracker;
  readonly states: StateReceiver;
  readonly renewals: TicketRenewalHandler;
  readonly consistencyChecker: ConsistencyChecker;
  readonly signedHeartbeats: SignedHeartbeatReceiver;
  /** The few peers that may enter, leave or need a retransmission before the next topology update. */
  private readonly watched = new Set<TrackedPeer>();

  constructor(
    context: PeerContext,
    policy: ForwardingPolicy,
    position: Position,
    state: Uint8Array,
    listener: Listener,
  ) {
    this.context = context;
    const { aoiRadius, maxLinks } = context.settings;
    const nowMs = context.platform.nowMs();
    const estimator = new MotionEstimator(position, nowMs, aoiRadius);
    this.peers = new PeerTable(context.id);
    const { localPeer } = this.peers;
    localPeer.snapshot = { ...localPeer.snapshot, motion: estimator.estimateMotion(nowMs, 0) };
    localPeer.updatePosition(0);

    this.topology = new LocalTopology(this.peers, aoiRadius, maxLinks);
    this.advertiser = new RouteAdvertiser(context, this.peers, this.topology, policy);
    const heartbeatSigner = new HeartbeatSigner(context, localPeer);
    this.publisher = new LocalPublisher(
      context,
      localPeer,
      estimator,
      this.advertiser,
      heartbeatSigner,
      state,
    );
    this.events = new EventReceiver(context, this.peers, listener);
    this.visibility = new VisibilityTracker(context, localPeer, this.events, listener);
    this.renewals = new TicketRenewalHandler(context, this.peers, this.advertiser);
    this.states = new StateReceiver(context, this.peers, this.advertiser, this.visibility, this.renewals);
    this.parentSelector = new ParentSelector(
      context,
      this.peers,
      (...args) => this.handleHeartbeat(...args),
      (peer) => this.events.correctEventCount(peer, peer.snapshot.eventCount),
    );
    this.consistencyChecker = new ConsistencyChecker(context, this.peers, heartbeatSigner);
    this.signedHeartbeats = new SignedHeartbeatReceiver(
      context,
      this.peers,
      this.parentSelector,
      this.events,
    );
  }

  handleLinkOpened(link: Link): void {
    this.peers.links[link.index] = link;
    this.parentSelector.handleLinkOpened(link);
    this.advertiser.handleLinkOpened(link);
  }

  handleLinkClosed(link: Link, nowMs: number): void {
    this.advertiser.handleLinkClosed(link);
    this.parentSelector.handleLinkClosed(link, nowMs);
    this.peers.links[link.index] = undefined;
  }

  /** Has the peer updated on every tick until the next topology update. */
  watch(id: PeerId): void {
    const peer = this.peers.get(id);
    if (peer) this.watched.add(peer);
  }

  tick(nowMs: number): void {
    this.publisher.tick(nowMs);
    this.updatePeers(this.watched, nowMs);
    this.visibility.raiseMoveEvents(nowMs);
  }

  /** The expensive pass, which runs only on some ticks. */
  updateTopology(nowMs: number): void {
    const { peers, topology } = this;
    peers.evictExpired(nowMs);
    this.updatePeers(peers.others, nowMs);
    topology.update(nowMs);
    this.watched.clear();
    for (const peer of peers.others) {
      this.parentSelector.updateParent(peer, nowMs);
      if (!peer.events.isComplete || this.visibility.mayChange(peer, nowMs, topology.updateIntervalMs))
        this.watched.add(peer);
    }
    this.advertiser.updateRoutes(nowMs);
    this.consistencyChecker.sendDigests(nowMs);
  }

  private updatePeers(peers: Iterable<TrackedPeer>, nowMs: number): void {
    const worldMs = this.context.clock.getTimeMs(nowMs);
    this.peers.localPeer.updatePosition(worldMs);
    for (const peer of peers) {
      peer.updatePosition(worldMs);
      this.visibility.updateVisibility(peer, nowMs);
      this.events.tick(peer, nowMs);
    }
  }

  private handleHeartbeat(peer: TrackedPeer, previous: PeerSnapshot, hasReappeared: boolean): void {
    const { snapshot } = peer;
    const hasTurned = snapshot !== previous && !isSameMotion(previous.motion, snapshot.motion);
    this.advertiser.forwardHeartbeat(peer, hasTurned ? previous.motion : undefined);
    if (snapshot === previous && !hasReappeared) return;

    const nowMs = this.context.platform.nowMs();
    const worldMs = this.context.clock.getTimeMs(nowMs);
    const teleported = snapshot.teleportCount !== previous.teleportCount;
    peer.updatePosition(worldMs);
    this.peers.localPeer.updatePosition(worldMs);
    this.watched.add(peer);
    if (!hasTurned && !hasReappeared && !teleported) return;
    const displacement = getDistance(peer, extrapolatePosition(previous.motion, worldMs));
    // The displacement understates a jump if the peer was already moving toward its destination.
    const jumped = displacement > 0.8 * JUMP_RADII * this.context.settings.aoiRadius;
    this.visibility.handleMotionChange(
      peer,
      teleported ? 'teleported' : jumped ? 'jumped' : 'continuous',
      nowMs,
    );
    if (hasReappeared || teleported) this.advertiser.updatePeerRoutes(peer, false, nowMs);
  }
}
