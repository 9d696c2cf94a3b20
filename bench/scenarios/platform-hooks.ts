/** Hooks on every call between a peer's protocol and the simulator. */
import type { Platform } from '@aoicast/core';

export type Call<Args extends unknown[], Result> = (...args: Args) => Result;

export interface PlatformHooks {
  /** Wraps a callback by which the simulator enters the protocol. */
  inward<Args extends unknown[]>(callback: Call<Args, void>): Call<Args, void>;
  /** Wraps a call by which the protocol enters the simulator. */
  outward<Args extends unknown[], Result>(call: Call<Args, Result>): Call<Args, Result>;
}

/** No closure here holds one of the protocol's callbacks, so `inward` alone decides how long they live. */
export function withPlatformHooks(platform: Platform, { inward, outward }: PlatformHooks): Platform {
  return {
    ...platform,
    verify: outward(platform.verify),
    createTimer(onTimeout) {
      const timer = platform.createTimer(inward(onTimeout));
      return { set: outward(timer.set), close: timer.close };
    },
    connectToServer(handlers) {
      const socket = outward(platform.connectToServer)({
        onMessage: inward(handlers.onMessage.bind(handlers)),
        onClose: inward(handlers.onClose.bind(handlers)),
      });
      return { send: outward(socket.send), close: outward(socket.close) };
    },
    connectToPeer(options, handlers) {
      const connection = outward(platform.connectToPeer)(options, {
        onSignal: inward(handlers.onSignal.bind(handlers)),
        onOpen: inward(handlers.onOpen.bind(handlers)),
        onMessage: inward(handlers.onMessage.bind(handlers)),
        onClose: inward(handlers.onClose.bind(handlers)),
      });
      return {
        signal: outward(connection.signal.bind(connection)),
        sendUnreliable: outward(connection.sendUnreliable.bind(connection)),
        sendReliable: outward(connection.sendReliable.bind(connection)),
        close: outward(connection.close.bind(connection)),
        get bufferedBytes() {
          return connection.bufferedBytes;
        },
      };
    },
  };
}
