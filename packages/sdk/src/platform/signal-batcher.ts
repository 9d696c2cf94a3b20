/**
 * A signal is lines of SDP: a description, candidates, or both. Each one costs a signature and a relayed
 * message, so candidates that are found close together travel together.
 */

const CANDIDATE = 'a=candidate:';
/** Keeps a signal well under MAX_SIGNAL_BYTES on a machine with many addresses. The rest follow. */
const MAX_CANDIDATES_PER_SIGNAL = 16;
/** Time for a STUN server to respond. A slower one delays nothing, since its candidate follows. */
const SERVER_WAIT_MS = 150;
/** A machine's own addresses are all found at about the same moment. */
const HOST_WAIT_MS = 10;

export interface Signal {
  sdp: string | undefined;
  /** In the form of `RTCIceCandidate.candidate`. */
  candidates: string[];
}

/** Separates the candidates from the description, which one invalid candidate would otherwise invalidate. */
export function parseSignal(text: string): Signal {
  const lines = text.split(/\r?\n/).filter((line) => line !== '' && line !== 'a=end-of-candidates');
  const description = lines.filter((line) => !line.startsWith(CANDIDATE));
  return {
    sdp: description.length > 0 ? description.join('\r\n') + '\r\n' : undefined,
    candidates: lines.filter((line) => line.startsWith(CANDIDATE)).map((line) => line.slice('a='.length)),
  };
}

export class SignalBatcher {
  private readonly hasIceServers: boolean;
  private readonly send: (text: string) => void;
  /** Undefined until there is a description, which must be sent first. Empty once it has been sent. */
  private sdp: string | undefined;
  private readonly candidates: string[] = [];
  private isGatheringComplete = false;
  private timeout: ReturnType<typeof setTimeout> | undefined;

  constructor(hasIceServers: boolean, send: (text: string) => void) {
    this.hasIceServers = hasIceServers;
    this.send = send;
  }

  addDescription(sdp: string): void {
    // Any candidates in it also come through `addCandidate`.
    this.sdp = parseSignal(sdp).sdp;
    this.schedule();
  }

  addCandidate(candidate: string): void {
    // An empty one marks the end. An active TCP one needs a listener, which no peer has.
    if (candidate === '' || candidate.includes(' tcptype active')) return;
    this.candidates.push(candidate.startsWith('a=') ? candidate : `a=${candidate}`);
    this.schedule();
  }

  finishGathering(): void {
    this.isGatheringComplete = true;
    this.schedule();
  }

  /** Discards whatever has not been sent, and sends no more. */
  stop(): void {
    clearTimeout(this.timeout);
    this.sdp = undefined;
  }

  private schedule(): void {
    if (this.sdp === undefined) return;
    // In a busy process, the end of gathering can be reported before the candidates are.
    const isEmpty = this.candidates.length === 0;
    if (this.isGatheringComplete && !isEmpty) return this.flush();
    if (isEmpty && !this.hasIceServers && !this.isGatheringComplete) return;
    this.timeout ??= setTimeout(
      () => this.flush(),
      this.hasIceServers || isEmpty ? SERVER_WAIT_MS : HOST_WAIT_MS,
    );
  }

  private flush(): void {
    clearTimeout(this.timeout);
    this.timeout = undefined;
    while (this.sdp !== undefined && (this.sdp !== '' || this.candidates.length > 0)) {
      const text = this.sdp + this.candidates.splice(0, MAX_CANDIDATES_PER_SIGNAL).join('\r\n');
      this.sdp = '';
      this.send(text);
    }
  }
}
