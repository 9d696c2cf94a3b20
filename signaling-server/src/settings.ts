/** Checks the options and fills in their defaults. No message repeats a value, which may be a secret. */
import { Server as NetServer } from 'node:net';
import { isPlainObject, MAX_NAME_LENGTH } from '@aoicast/base';
import * as z from 'zod/mini';
import { MATCHMAKER_LIMITS } from './matchmaking/limits.ts';
import { OptionError } from './option-error.ts';
import type { Logger, ServerLimits, SignalingServerOptions } from './options.ts';
import { isAllowableOrigin, OPAQUE_ORIGIN_REMEDY } from './origin.ts';

export const DEFAULT_PORT = 8080;
export const LOOPBACK = '127.0.0.1';
export const DEFAULT_TURN_TTL_SECONDS = 3600;
export const DEFAULT_LIMITS: ServerLimits = {
  ...MATCHMAKER_LIMITS,
  sockets: 50_000,
  socketsPerAddress: 500,
  joinTimeoutMs: 10_000,
};

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
const consoleLogger: Logger = {
  debug: () => {},
  info: () => {},
  warn: (fields, message) => console.warn(`aoicast: ${message}`, fields),
  error: (fields, message) => console.error(`aoicast: ${message}`, fields),
};

const custom = <T>(constraint: string, test: (value: T) => boolean) =>
  z.custom<T>((value) => test(value as T), `must be ${constraint}`);
const string = (constraint: string, test: (text: string) => boolean) =>
  custom<string>(constraint, (value) => typeof value === 'string' && test(value));
const integer = (min: number, max = 2 ** 31 - 1) =>
  custom<number>(`a whole number from ${min} to ${max}`, (n) => Number.isInteger(n) && n >= min && n <= max);
const list = <T extends z.ZodMiniType>(item: T) =>
  z.array(item, 'must be a list').check(z.minLength(1, 'must not be an empty list'));
const group = <T extends z.core.$ZodLooseShape>(shape: T) => z.strictObject(shape, 'must be an object');
const secret = (length: number) =>
  string(
    `at least ${length} characters long. Make one with: openssl rand -hex 32`,
    (s) => s.length >= length,
  );

const text = string('given, as text that is not empty', (value) => value.trim() !== '');
const positive = custom<number>('a number above 0', (n) => Number.isFinite(n) && n > 0);
const port = integer(0, 65535);
const rate = group({ burst: positive, perSecond: positive });
const origin = z.pipe(
  z.custom<string>(
    (value) => value !== 'null',
    `cannot include "null", which any site can send. ${OPAQUE_ORIGIN_REMEDY}`,
  ),
  string('origins such as https://game.example, with no path or wildcard', isAllowableOrigin),
);
// Browsers refuse to make any connection at all when one of these is malformed.
const iceUrl = (example: string, schemes: string) =>
  string(`URLs such as ${example}`, (value) => {
    const match = /^(stuns?|turns?):([\w.-]+|\[[\da-f:.]+\])(?::(\d+))?(\?transport=(?:udp|tcp))?$/i.exec(
      value,
    );
    const [, scheme = '', , portText = '1', query] = match ?? [];
    const isPort = Number(portText) > 0 && Number(portText) < 65536;
    return schemes.split(' ').includes(scheme) && isPort && !(query && scheme.startsWith('stun'));
  });
const anyIceUrl = iceUrl('stun:stun.example:3478', 'stun stuns turn turns');

const schema = z.partial(
  group({
    port,
    host: text,
    httpServer: custom(
      'a Node http.Server, such as app.listen() returns',
      (value) => value instanceof NetServer,
    ),
    tls: group({ certFile: text, keyFile: text }),
    staticDir: text,
    secret: secret(16),
    origins: list(origin),
    trustProxy: list(text),
    jwt: z.partial(group({ secret: secret(32), jwks: text, issuer: text, audience: text })),
    authorize: custom('a function', (value) => typeof value === 'function'),
    worlds: z.record(
      z.string().check(z.maxLength(MAX_NAME_LENGTH)),
      group({ aoiRadius: positive, version: z.optional(integer(0)), maxPeers: z.optional(integer(1)) }),
      `must map names of up to ${MAX_NAME_LENGTH} characters to settings`,
    ),
    otherWorlds: z.enum(['allow', 'refuse'], 'must be "allow" or "refuse"'),
    limits: z.partial(
      group({
        peersPerWorld: integer(1),
        worlds: integer(1),
        sockets: integer(1),
        socketsPerAddress: integer(1),
        joinTimeoutMs: integer(1),
        messages: rate,
        searches: rate,
        signalBytes: rate,
        signalBytesPerPair: rate,
      }),
    ),
    stun: z.pipe(
      z.transform((value) => (value === false ? {} : value)),
      z.partial(group({ port, host: text })),
    ),
    turn: group({
      urls: list(iceUrl('turn:turn.example:3478', 'turn turns')),
      secret: string("set to coturn's static-auth-secret", (value) => value !== ''),
      ttlSeconds: z.optional(integer(60)),
    }),
    iceServers: z.array(
      group({
        urls: z.pipe(
          z.transform((urls) => [urls].flat()),
          list(anyIceUrl),
        ),
        username: z.optional(text),
        credential: z.optional(text),
      }).check(
        z.refine(
          ({ urls, username, credential }) =>
            (username && credential) || urls.every((u) => u.startsWith('stun')),
          'names a TURN server without a username and a credential',
        ),
      ),
      'must be a list',
    ),
    redis: string(
      'a URL such as redis://127.0.0.1:6379',
      (url) => /^rediss?:\/\//.test(url) && URL.canParse(url),
    ),
    metrics: group({ port, host: z.optional(text) }),
    logger: custom<Logger | null>(`an object with the methods ${LOG_LEVELS.join(', ')}`, (logger) =>
      LOG_LEVELS.every((level) => typeof logger?.[level] === 'function'),
    ),
  }),
);

export interface Settings extends SignalingServerOptions {
  limits: ServerLimits;
  logger: Logger;
}

export function resolveServerSettings(given: SignalingServerOptions): Settings {
  if (typeof given !== 'object' || given === null || Array.isArray(given) || given instanceof NetServer) {
    throw new OptionError('options', 'must be an object, such as { port: 8080 } or { httpServer }');
  }
  const options = { ...given, secret: given.secret ?? process.env.AOICAST_SECRET };
  const issues = schema.safeParse(options).error?.issues ?? [];
  // A misspelt key also causes a missing value, and is the better one to report.
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  // A misspelt `jwt` must not disable admission control.
  if (issue?.code === 'unrecognized_keys') {
    throw new OptionError([...issue.path, issue.keys[0]].join('.'), 'is not an option. Check its spelling');
  }
  if (issue) throw new OptionError(issue.path.join('.'), issue.message);
  checkCombinations(options);

  const limits = Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined);
  return {
    ...options,
    limits: { ...DEFAULT_LIMITS, ...Object.fromEntries(limits) },
    logger: options.logger ?? consoleLogger,
  };
}

/** For a method without options. Other arguments pass, since it may be registered as an event listener. */
export function rejectOptions(methodName: string, argument: unknown): void {
  const [key] = isPlainObject(argument) ? Object.keys(argument) : [];
  if (key !== undefined) throw new OptionError(key, `is not an option: ${methodName}() takes none`);
}

function checkCombinations(options: SignalingServerOptions): void {
  const ownListener = (['port', 'host', 'tls'] as const).find((name) => options[name] !== undefined);
  if (options.httpServer && ownListener) {
    throw new OptionError(ownListener, 'cannot go with httpServer. Set it on that server');
  }
  if (options.jwt && (options.jwt.secret === undefined) === (options.jwt.jwks === undefined)) {
    throw new OptionError('jwt', 'needs either a shared secret or a JWKS, and not both');
  }
  if (options.redis && options.secret === undefined) {
    throw new OptionError('redis', 'needs the same secret on every node. Set AOICAST_SECRET');
  }
  if (options.otherWorlds === 'refuse' && Object.keys(options.worlds ?? {}).length === 0) {
    throw new OptionError('otherWorlds', 'would refuse every world. Pin at least one');
  }
}
