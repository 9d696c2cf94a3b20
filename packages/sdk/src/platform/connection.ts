/**
 * A WebRTC connection with two data channels. simple-peer negotiates it and carries the reliable channel; the
 * unreliable one is created here. Both have pre-negotiated ids, so neither needs a round trip to open.
 */
import type { Connection, ConnectionHandlers, ConnectionOptions } from '@aoicast/core';
import SimplePeer from 'simple-peer';
import { parseSignal, SignalBatcher } from './signal-batcher.ts';

export type CreatePeerConnection = (configuration: RTCConfiguration, initiator: boolean) => RTCPeerConnection;

const RELIABLE: RTCDataChannelInit = { negotiated: true, id: 0 };
const UNRELIABLE: RTCDataChannelInit = { negotiated: true, id: 1, ordered: false, maxRetransmits: 0 };

/** Each costs connectivity checks to an address of the other end's choosing. Later ones are ignored. */
const MAX_REMOTE_CANDIDATES = 64;
/** The other end may see the link open, and send, slightly earlier. More than this closes the link. */
const MAX_EARLY_BYTES = 1024 * 1024;
/** What a buffered message costs beyond its bytes, so that empty ones count too. */
const EARLY_OVERHEAD_BYTES = 256;
/** Closing polls this often for an empty buffer, and then waits once more for what is in flight. */
const DRAIN_STEP_MS = 100;
const MAX_DRAIN_MS = 1000;

interface Transport {
  rtc: RTCPeerConnection;
  peer: SimplePeer.Instance;
  unreliable: RTCDataChannel;
}

/** The connections of this page that are closed, and still sending their last reliable data. */
const drainingPeers = new Set<SimplePeer.Instance>();

/** The back/forward cache admits no page with an open `RTCPeerConnection`, and no timer fires before it decides. */
export function abortDrainingConnections(): void {
  for (const peer of drainingPeers) peer.destroy();
}

export class WebRtcConnection implements Connection {
  private readonly options: ConnectionOptions;
  /** Released as soon as it is closed, since Chromium counts a connection for as long as anything refers to it. */
  private transport: Transport | undefined;
  /** Released once the protocol must get no further callbacks. */
  private handlers: ConnectionHandlers | undefined;
  private readonly signals: SignalBatcher;
  private hasRemoteDescription = false;
  private remoteCandidateCount = 0;
  /** What has arrived before the link opened. Undefined once it has. */
  private early: { messages: Uint8Array[]; bytes: number } | undefined = { messages: [], bytes: 0 };
  private closing: Promise<void> | undefined;

  constructor(
    createPeerConnection: CreatePeerConnection,
    options: ConnectionOptions,
    handlers: ConnectionHandlers,
    onCreateFailed: (error: unknown) => void,
  ) {
    this.options = options;
    this.handlers = handlers;
    this.signals = new SignalBatcher(options.iceServers.length > 0, (text) => this.handlers?.onSignal(text));
    try {
      const { iceServers, relayOnly, initiator } = options;
      this.transport = this.negotiate(
        createPeerConnection({ iceServers, iceTransportPolicy: relayOnly ? 'relay' : 'all' }, initiator),
      );
    } catch (error) {
      onCreateFailed(error);
      queueMicrotask(() => this.release());
    }
  }

  get bufferedBytes(): number {
    if (!this.transport) return 0;
    return this.transport.peer.bufferSize + this.transport.unreliable.bufferedAmount;
  }

  get usesTurn(): boolean | undefined {
    // Not every browser has this method.
    const pair = this.transport?.rtc.sctp?.transport.iceTransport.getSelectedCandidatePair?.();
    return pair ? pair.local.type === 'relay' || pair.remote.type === 'relay' : undefined;
  }

  signal(data: string): void {
    const peer = this.transport?.peer;
    if (!peer || peer.destroyed) return;
    const { sdp, candidates } = parseSignal(data);
    // One description is all that a link needs. Another could only renegotiate it into something else.
    if (sdp !== undefined && !this.hasRemoteDescription) {
      this.hasRemoteDescription = true;
      peer.signal({ type: this.options.initiator ? 'answer' : 'offer', sdp });
    }
    for (const candidate of candidates) {
      if (++this.remoteCandidateCount > MAX_REMOTE_CANDIDATES) break;
      peer.signal({ type: 'candidate', candidate: { candidate, sdpMLineIndex: 0 } as RTCIceCandidate });
    }
  }

  sendUnreliable(bytes: Uint8Array): void {
    try {
      this.transport?.unreliable.send(bytes as Uint8Array<ArrayBuffer>);
    } catch {
      // Lost, as any message on this channel may be.
    }
  }

  sendReliable(bytes: Uint8Array): void {
    try {
      this.transport?.peer.send(bytes);
    } catch {
      // Continuing would leave a gap in the stream.
      this.transport?.peer.destroy();
    }
  }

  close(): Promise<void> {
    this.handlers = undefined;
    this.signals.stop();
    return (this.closing ??= this.drainAndDestroy());
  }

  private negotiate(rtc: RTCPeerConnection): Transport {
    const peer = new SimplePeer({
      initiator: this.options.initiator,
      channelName: 'reliable',
      channelConfig: RELIABLE,
      // Of no use while candidates trickle, and never cleared: it would keep a Node process for 5 s.
      iceCompleteTimeout: 1,
      wrtc: createWrtcAdapter(rtc),
    });
    peer.on('signal', (signal) => {
      if (signal.type === 'candidate') this.signals.addCandidate(signal.candidate.candidate);
      else if ('sdp' in signal && signal.sdp) this.signals.addDescription(signal.sdp);
    });
    rtc.addEventListener('icegatheringstatechange', () => {
      if (rtc.iceGatheringState === 'complete') this.signals.finishGathering();
    });
    peer.on('connect', () => this.openIfReady());
    peer.on('data', (data: Uint8Array | string) => this.receive(data));
    // `close` follows every error, and the other end's orderly close often arrives as one.
    peer.on('error', () => {});
    peer.on('close', () => this.release());

    const unreliable = rtc.createDataChannel('unreliable', UNRELIABLE);
    unreliable.binaryType = 'arraybuffer';
    unreliable.onopen = () => this.openIfReady();
    unreliable.onmessage = ({ data }: MessageEvent<ArrayBuffer | string>) =>
      this.receive(typeof data === 'string' ? data : new Uint8Array(data));
    unreliable.onclose = () => void peer.destroy();
    return { rtc, peer, unreliable };
  }

  private openIfReady(): void {
    if (!this.early || !this.transport?.peer.connected || this.transport.unreliable.readyState !== 'open')
      return;
    const { messages } = this.early;
    this.early = undefined;
    this.signals.stop();
    this.handlers?.onOpen();
    for (const bytes of messages) this.handlers?.onMessage(bytes);
  }

  private receive(data: Uint8Array | string): void {
    // No valid peer sends text. It is passed on as an empty message, for the protocol to drop and count.
    const bytes =
      typeof data === 'string' ? new Uint8Array() : new Uint8Array(data.buffer, data.byteOffset, data.length);
    if (!this.early) return this.handlers?.onMessage(bytes);
    this.early.bytes += bytes.length + EARLY_OVERHEAD_BYTES;
    if (this.early.bytes > MAX_EARLY_BYTES) this.transport?.peer.destroy();
    else this.early.messages.push(bytes);
  }

  private async drainAndDestroy(): Promise<void> {
    const deadlineMs = performance.now() + MAX_DRAIN_MS;
    let isDrained = this.early !== undefined;
    if (this.transport) drainingPeers.add(this.transport.peer);
    while (this.transport && !isDrained && performance.now() < deadlineMs) {
      isDrained = this.transport.peer.bufferSize === 0;
      await new Promise((resolve) => setTimeout(resolve, DRAIN_STEP_MS));
    }
    const peer = this.transport?.peer;
    if (peer) await new Promise((resolve) => void peer.once('close', resolve).destroy());
  }

  private release(): void {
    const { handlers } = this;
    this.signals.stop();
    this.transport?.unreliable.close();
    if (this.transport) drainingPeers.delete(this.transport.peer);
    this.transport = this.handlers = undefined;
    handlers?.onClose();
  }
}

/**
 * Makes simple-peer use `rtc`, so that it never applies its default configuration, which names public STUN
 * servers.
 */
function createWrtcAdapter(rtc: RTCPeerConnection): SimplePeer.Options['wrtc'] {
  // simple-peer would end the link over one bad candidate, though the others may be good.
  const addIceCandidate = rtc.addIceCandidate.bind(rtc);
  rtc.addIceCandidate = (candidate?: RTCIceCandidateInit | null) =>
    addIceCandidate(candidate).catch(() => {});

  // These are called with `new`, which arrow functions refuse. WebRTC takes plain objects for the last two.
  function returnInit(init: object): object {
    return init;
  }
  return {
    RTCPeerConnection: function () {
      return rtc;
    },
    RTCSessionDescription: returnInit,
    RTCIceCandidate: returnInit,
  } as unknown as SimplePeer.Options['wrtc'];
}
