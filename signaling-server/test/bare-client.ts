/** A peer with no WebRTC, for tests and benchmarks. It writes socket.io's frames itself, so it can write bad ones. */
import { generateKeyPairSync, randomBytes, sign, type KeyObject } from 'node:crypto';
import { derivePeerId } from '@aoicast/base';
import {
  buildJoinSigningInput,
  createWorldKey,
  PROTOCOL_VERSION,
  SOCKET_PATH,
  type JoinMessage,
  type ServerMessage,
} from '@aoicast/core';
import { WebSocket, type ClientOptions } from 'ws';

export type Received = ServerMessage | { type: 'closed'; reason: string };
type OfType<T> = Extract<Received, { type: T }>;

export class Keys {
  readonly id: string;
  readonly signingKey: Buffer;
  readonly encryptionKey = randomBytes(32);
  private readonly privateKey: KeyObject;

  constructor() {
    const { publicKey, privateKey } = generateKeyPairSync('ed25519');
    this.privateKey = privateKey;
    this.signingKey = publicKey.export({ type: 'spki', format: 'der' }).subarray(-32);
    this.id = derivePeerId(this.signingKey);
  }

  createJoinMessage(nonce: string, fields: Partial<JoinMessage> = {}): JoinMessage {
    const { world = 'main', aoiRadius = 100, version = PROTOCOL_VERSION } = fields;
    const signingInput = buildJoinSigningInput(
      createWorldKey(world, aoiRadius, version),
      nonce,
      this.encryptionKey,
    );
    return {
      ...{ type: 'join', world, aoiRadius, version, x: 0, y: 0, speed: 0 },
      signingKey: this.signingKey.toString('base64'),
      encryptionKey: this.encryptionKey.toString('base64'),
      proof: sign(null, signingInput, this.privateKey).toString('base64'),
      ...fields,
    };
  }
}

/** The client side of the signaling protocol, without a transport. */
export abstract class Client {
  readonly keys;
  readonly inbox: Received[] = [];
  private wake: (() => void) | undefined;

  constructor(keys = new Keys()) {
    this.keys = keys;
  }

  get id(): string {
    return this.keys.id;
  }

  abstract send(message: unknown): void;

  receive(message: Received): void {
    this.inbox.push(message);
    this.wake?.();
  }

  async next(): Promise<Received> {
    while (this.inbox.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
    return this.inbox.shift()!;
  }

  /** Rejects if the next message is of another type. */
  async expect<T extends Received['type']>(type: T): Promise<OfType<T>> {
    const message = await this.next();
    if (message.type !== type) throw new Error(`Expected ${type}, got ${JSON.stringify(message)}`);
    return message as OfType<T>;
  }

  /** Resolves to the response, of any type. */
  async tryJoin(fields?: Partial<JoinMessage>): Promise<Received> {
    const challenge = await this.next();
    if (challenge.type !== 'challenge') return challenge;
    this.send(this.keys.createJoinMessage(challenge.nonce, fields));
    return this.next();
  }

  async join(fields?: Partial<JoinMessage>): Promise<this & { welcome: OfType<'welcome'> }> {
    this.inbox.unshift(await this.tryJoin(fields));
    return Object.assign(this, { welcome: await this.expect('welcome') });
  }

  locate(x = 0, y = 0, speed = 0): Promise<OfType<'contacts'>> {
    this.send({ type: 'locate', x, y, speed });
    return this.expect('contacts');
  }

  signal(to: string, data: string): void {
    this.send({ type: 'signal', to, data });
  }

  /** Resolves to all that arrives before the response to a new request. */
  async drain(): Promise<Received[]> {
    this.send({ type: 'time' });
    const received: Received[] = [];
    for (let message = await this.next(); message.type !== 'time'; message = await this.next()) {
      received.push(message);
      if (message.type === 'closed') break;
    }
    return received;
  }
}

export class BareClient extends Client {
  readonly socket: WebSocket;
  readonly closed: Promise<void>;

  constructor(url: string, { keys, ...options }: ClientOptions & { keys?: Keys } = {}) {
    super(keys);
    this.socket = new WebSocket(`${url}${SOCKET_PATH}/?EIO=4&transport=websocket`, options);
    let reason = '';
    this.socket.on('error', (error) => (reason = error.message));
    this.closed = new Promise((resolve) =>
      this.socket.on('close', () => resolve(this.receive({ type: 'closed', reason }))),
    );
    this.socket.on('message', (bytes: Buffer) => {
      const frame = bytes.toString();
      if (frame.startsWith('42')) this.receive((JSON.parse(frame.slice(2)) as [string, ServerMessage])[1]);
      else if (frame.startsWith('0')) this.socket.send('40');
      else if (frame === '2') this.socket.send('3');
    });
  }

  send(message: unknown): void {
    this.socket.send(`42${JSON.stringify(['message', message])}`);
  }

  close(): Promise<void> {
    this.socket.terminate();
    return this.closed;
  }
}
