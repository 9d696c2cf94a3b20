/**
 * WebRTC from node-datachannel, adapted to behave as simple-peer expects a browser's to.
 *
 * Each native callback has its own queue, and a busy process empties them in order of registration. By default
 * a close would overtake and discard the messages before it, including leave messages, and the end of gathering
 * would overtake its candidates. So state changes are deferred to come last.
 */
import { AoicastError } from '@aoicast/base';
import type { CreatePeerConnection } from '@aoicast/sdk';
import type { DataChannel, DataChannelInitConfig } from 'node-datachannel';
import { contactOnlyOwnRelays, waitForLocalDialler } from './candidates.ts';
import { toNativeIceServers } from './ice-servers.ts';

/** The addon is optional and native, so it is loaded only on a join. */
export async function loadWebRtc(): Promise<CreatePeerConnection> {
  const { PeerConnection } = await import('node-datachannel').catch(throwMissingAddon);
  const { RTCPeerConnection: Polyfill } = await import('node-datachannel/polyfill');

  class NativeConnection extends PeerConnection {
    // simple-peer gives the answering end's channel no label.
    override createDataChannel(label: string | null, init?: DataChannelInitConfig): DataChannel {
      const channel = super.createDataChannel(label ?? '', init);
      const onClosed = channel.onClosed.bind(channel);
      return Object.defineProperties(channel, {
        onClosed: { value: (callback: () => void) => queueMicrotask(() => onClosed(callback)) },
        // Closing the connection closes it. Doing so here too races with the library's threads, and a channel
        // that loses the race never reports its close, and keeps the process alive forever.
        close: { value: () => {} },
      });
    }
  }

  return ({ iceServers = [], iceTransportPolicy }, initiator) => {
    const native = new NativeConnection('aoicast', {
      iceServers: iceServers.flatMap(toNativeIceServers),
      iceTransportPolicy,
      // Or else the answering end would make an offer of its own on creating its channels.
      disableAutoNegotiation: true,
    });
    const rtc = new Polyfill({ peerConnection: native }) as unknown as RTCPeerConnection;
    if (iceTransportPolicy === 'relay') contactOnlyOwnRelays(rtc);
    else if (!initiator) waitForLocalDialler(rtc);
    const dispatchEvent = rtc.dispatchEvent.bind(rtc);

    // libdatachannel creates and sets a description in one step.
    async function createDescription(type: 'offer' | 'answer'): Promise<RTCSessionDescriptionInit> {
      native.setLocalDescription(type);
      return { type, sdp: native.localDescription()?.sdp };
    }

    return Object.assign(rtc, {
      createOffer: () => createDescription('offer'),
      createAnswer: () => createDescription('answer'),
      setLocalDescription: async () => {},
      dispatchEvent: (event: Event) =>
        event.type.endsWith('statechange') ? setImmediate(dispatchEvent, event) : dispatchEvent(event),
    });
  };
}

function throwMissingAddon(cause: unknown): never {
  throw new AoicastError(
    'no-webrtc',
    'aoicast/node needs the optional package node-datachannel, which is missing or cannot load on ' +
      `${process.platform}-${process.arch}. Run "npm install node-datachannel", without --omit=optional.`,
    { cause },
  );
}
