/** The game on Trystero: one room, and actions sent to everyone in it. It has no notion of distance. */
import type { Point } from '@aoicast/base';
import { joinRoom } from 'trystero';
import { registerAdapter } from '../player.ts';

registerAdapter(({ player, server, onEvent }) => {
  const room = joinRoom(
    {
      appId: 'walkers',
      // The defaults name public relays and STUN servers.
      relayConfig: { urls: [server.replace('http', 'ws')] },
      rtcConfig: { iceServers: [] },
    },
    'main',
  );
  const name = room.makeAction<number>('name');
  const move = room.makeAction<[number, number]>('move');
  const ping = room.makeAction<number>('ping');
  const players = new Map<string, number>();
  const positions = new Map<number, Point>();

  room.onPeerJoin = (target) => void name.send(player, { target });
  name.onMessage = (other, { peerId }) => void players.set(peerId, other);
  move.onMessage = ([x, y], { peerId }) => {
    const other = players.get(peerId);
    if (other !== undefined) positions.set(other, { x, y });
  };
  ping.onMessage = onEvent;

  // Actions travel as JSON, where every digit costs a byte.
  const roundCoordinate = (value: number): number => Math.round(100 * value) / 100;
  return {
    move: ({ x, y }, isUpdateDue) =>
      void (isUpdateDue && move.send([roundCoordinate(x), roundCoordinate(y)])),
    broadcast: (sentAtMs) => void ping.send(sentAtMs),
    shown: () => positions,
    links: () => Object.keys(room.getPeers()).length,
  };
});
