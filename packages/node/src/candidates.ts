/** Filters out the ICE candidates that libdatachannel would misuse. */
import { networkInterfaces } from 'node:os';

/** Strict, so that no line can parse to one address here and to another in libdatachannel. */
const CANDIDATE_ADDRESS = /^(?:a=)?candidate:[\w+/]+ \d+ udp \d+ ([\da-f.:]+) \d+ typ /i;

/**
 * Under the relay policy libdatachannel omits its host addresses from its offer, but still sends checks from
 * them to every remote candidate, which reveals them anyway. So it is given only candidates on the TURN servers
 * that it uses itself, which already know its address.
 */
export function contactOnlyOwnRelays(rtc: RTCPeerConnection): void {
  const addIceCandidate = rtc.addIceCandidate.bind(rtc);
  const relays = new Set<string>();
  /** Remote candidates may arrive before the local ones are known. */
  const pendingCandidates = new Set<RTCIceCandidateInit>();

  function addAllowedCandidates(): void {
    for (const remote of pendingCandidates) {
      const address = getCandidateAddress(remote);
      if (address === undefined || !relays.has(address)) continue;
      pendingCandidates.delete(remote);
      addIceCandidate(remote).catch(() => {});
    }
  }

  rtc.addEventListener('icecandidate', ({ candidate }) => {
    const address = candidate && getCandidateAddress(candidate);
    if (address) relays.add(address);
    addAllowedCandidates();
  });
  rtc.addIceCandidate = async (remote?: RTCIceCandidateInit | null) => {
    if (remote) pendingCandidates.add(remote);
    addAllowedCandidates();
  };
}

/**
 * libdatachannel starts to apply an answer slightly before it stores the answer's fingerprint. If the
 * answerer's checks are already waiting, then on one machine the whole handshake can fit in that interval, and
 * fails. So an answerer waits for a dialler on its own machine to send the first check, which no NAT can block.
 */
export function waitForLocalDialler(rtc: RTCPeerConnection): void {
  const addIceCandidate = rtc.addIceCandidate.bind(rtc);
  const localAddresses = Object.values(networkInterfaces()).flatMap((infos = []) =>
    infos.map(({ address }) => address),
  );
  rtc.addIceCandidate = async (remote?: RTCIceCandidateInit | null) => {
    const isLocal =
      remote &&
      localAddresses.includes(getCandidateAddress(remote) ?? '') &&
      !remote.candidate?.includes(' typ relay');
    if (!isLocal) await addIceCandidate(remote);
  };
}

function getCandidateAddress({ candidate = '' }: RTCIceCandidateInit): string | undefined {
  return CANDIDATE_ADDRESS.exec(candidate)?.[1];
}
