import { once } from 'node:events';
import { createServer } from 'node:http';
import { SOCKET_PATH } from '@aoicast/core';
import { Server } from 'socket.io';
import { expect, onTestFinished, test } from 'vitest';
import { connectToServer } from './server-socket.ts';

/** Sends two invalid messages and a challenge, and then echoes. */
async function listen(prefix = '') {
  const http = createServer();
  const io = new Server(http, { path: prefix + SOCKET_PATH });
  io.on('connection', (socket) => {
    socket.send(null).send(7).send({ type: 'challenge' });
    socket.on('message', (message) => socket.send(message));
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => io.close());
  return { io, host: `127.0.0.1:${http.address().port}` };
}

function connect(server) {
  const log = [];
  const socket = connectToServer(server, {
    onMessage: ({ type }) => log.push(type),
    onClose: (reason) => log.push(`closed: ${reason}`),
  });
  onTestFinished(() => socket.close());
  return { socket, log };
}

test.each([
  ['http://HOST', ''],
  ['ws://HOST/', ''],
  ['http://HOST/games/arena/?key=1#top', '/games/arena'],
])('it talks to %s', async (url, prefix) => {
  const { socket, log } = connect(url.replace('HOST', (await listen(prefix)).host));
  await expect.poll(() => log).toEqual(['challenge']);
  socket.send({ type: 'time' });
  await expect.poll(() => log).toEqual(['challenge', 'time']);
});

test('it reports a lost server, and why the next attempt fails', async () => {
  const { io, host } = await listen();
  const first = connect(`http://${host}`);
  await expect.poll(() => first.log).toEqual(['challenge']);
  await io.close();
  await expect.poll(() => first.log).toEqual(['challenge', 'closed: transport close']);

  const second = connect(`http://${host}`);
  await expect.poll(() => second.log).toEqual([expect.stringContaining('ECONNREFUSED')]);
});

test('closing one socket is silent, and leaves another to the same server open', async () => {
  const { io, host } = await listen();
  const [first, second] = [connect(`http://${host}`), connect(`http://${host}`)];
  await expect.poll(() => [first.log, second.log]).toEqual([['challenge'], ['challenge']]);
  first.socket.close();
  await expect.poll(() => io.engine.clientsCount).toBe(1);
  expect([first.log, second.log]).toEqual([['challenge'], ['challenge']]);
});
