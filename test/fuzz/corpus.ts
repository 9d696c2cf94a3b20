/** Real messages, captured from a simulated game, so that the corpus follows any change of the wire format. */
import { Writer } from '../../packages/base/src/codec/bytes.ts';
import { readPacket } from '../../packages/core/src/wire/packet.ts';
import { writeSdp } from '../../packages/core/src/wire/sdp-codec.ts';
import { readSignal } from '../../packages/core/src/wire/signal.ts';
import { writeDelta } from '../../packages/core/src/wire/snapshot-delta.ts';
import { readSegment, readUnicastMessage } from '../../packages/core/src/wire/unicast.ts';
import { Game } from './game.ts';

/**
 * Passes all that a host receives, and the unicast that it decrypts, through `intercept(kind, message,
 * deliver)`.
 */
export function withInterceptor(real, intercept) {
  return {
    ...real,
    connectToPeer(options, handlers) {
      const link = {};
      const onMessage = (bytes) => intercept('packet', bytes, handlers.onMessage, link);
      return real.connectToPeer(options, { ...handlers, onMessage });
    },
    connectToServer(handlers) {
      const onMessage = (message) => intercept('serverMessage', message, handlers.onMessage);
      const socket = real.connectToServer({ ...handlers, onMessage });
      return { ...socket, send: (message) => intercept('clientMessage', message, socket.send) };
    },
    async createIdentity() {
      const identity = await real.createIdentity();
      function deriveCipher(key) {
        const cipher = identity.deriveCipher(key);
        function open(ciphertext) {
          let plaintext = cipher.open(ciphertext);
          if (plaintext) intercept('unicast', plaintext, (changed) => (plaintext = changed));
          return plaintext;
        }
        return { ...cipher, open };
      }
      return { ...identity, deriveCipher };
    },
  };
}

export function encodeWith(write, value) {
  const writer = new Writer();
  write(writer, value);
  return writer.finish();
}

/** For each decoder, its inputs by variant. Drawing a variant first makes rare ones as likely as heartbeats. */
export async function captureCorpus(seed, mutator) {
  const corpus = {};
  function addInput(decoder, variant, input) {
    ((corpus[decoder] ??= {})[variant] ??= []).push(input);
    if (decoder === 'packet') {
      for (const { message, bytes, heartbeat } of readPacket(input, 0).records) {
        if (message) addMessage(message, bytes);
        if (heartbeat?.delta)
          addInput('delta', heartbeat.delta.values.length, encodeWith(writeDelta, heartbeat.delta));
      }
    } else if (decoder === 'signal') {
      const { ticket, data } = readSignal(input);
      if (ticket) addInput('ticket', 'ticket', ticket);
      addInput('description', 'description', encodeWith(writeSdp, data));
    } else if (decoder === 'unicastMessage') {
      addInput('payload', 'unicastMessage', readUnicastMessage(input).payload);
    }
  }
  function addMessage(message, bytes) {
    addInput('message', message.contents ?? message.kind, bytes);
    if (message.kind === 'signed-heartbeat') addInput('signed-heartbeat', 'signed-heartbeat', message.signed);
    if (message.contents === 'signal') addInput('signal', 'relayed', message.body);
    if (message.payload ?? message.state) addInput('payload', message.kind, message.payload ?? message.state);
  }
  function capture(kind, message, deliver) {
    if (kind === 'packet') {
      const variants = readPacket(message, 0).records.map((record) => record.message?.kind ?? record.kind);
      addInput(kind, mutator.pick(variants) ?? 'empty', message);
    } else if (kind === 'unicast') {
      const { body } = readSegment(message);
      addInput(kind, body.kind, message);
      if (body.isLast && body.number === body.base)
        addInput('unicastMessage', readUnicastMessage(body.data).kind, body.data);
    } else {
      addInput(kind, message.type, message);
      if (message.type === 'signal')
        addInput('signal', 'served', new Uint8Array(Buffer.from(message.data, 'base64')));
    }
    deliver(message);
  }

  const game = new Game({ seed, loss: 0.1 }, (real) => withInterceptor(real, capture), mutator);
  for (let i = 0; i < 10; i++) void game.join(mutator.below(200), mutator.below(200));
  await game.run(15_000);
  void game.players[0].world.leave();
  await game.run(1000);
  // A mismatch report is sent on a random link, and usually has no effect.
  while (!corpus['signed-heartbeat']) {
    game.sendMismatch(game.players[1].world);
    await game.run(50);
  }
  return corpus;
}
